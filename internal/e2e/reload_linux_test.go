package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/transport"
)

// glance is how long a client that should get nothing waits for it.
const glance = 300 * time.Millisecond

func TestRotatingASecret(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"veil", "wss", "quic", "tcp"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			l := newLoopback(t, scheme)
			index := 0
			visit := func(secret transport.Secret, limit time.Duration) *visitor {
				index++
				return l.visit(l.candidate(scheme, secret), secret, index, limit)
			}
			expect := func(when string, visitors ...*visitor) {
				t.Helper()
				for i, v := range visitors {
					if v == nil || !v.served() || !v.join(patience) {
						t.Fatalf("%s: client %d has no service", when, i)
					}
				}
			}
			oldSecret := l.newSecret("old")
			newSecret := l.newSecret("new")
			l.configure("SecretFile = old")
			l.start("")
			old := visit(oldSecret, patience)
			expect("at first", old)

			l.configure("SecretFile = new, old")
			l.reload()
			fresh := visit(newSecret, patience)
			expect("with both", old, fresh)
			if s := l.status(); len(s.Secrets) != 2 || s.Secrets[0].Sessions != 1 || s.Secrets[1].Sessions != 1 {
				t.Errorf("with both: %+v", s)
			}

			// Each of these would revoke the old secret, if any part of it were taken.
			l.check(os.WriteFile(l.path("torn"), []byte("abc"), 0o600))
			for _, mistake := range []string{"SecretFile = torn", "Lisen = tcp://:1", "Listen = udp://" + l.wireguard.LocalAddr().String()} {
				l.configure("SecretFile = new", mistake)
				if l.reload() {
					t.Errorf("the relay took %q", mistake)
				}
				expect("after "+mistake, old, fresh)
			}

			l.configure("SecretFile = new")
			l.reload()
			expect("after the revocation", fresh)
			if s := l.status(); s.Clients != 1 || old.join(glance) {
				t.Errorf("the old session goes on: %+v", s)
			}
			netlab.WaitFor(t, "a sign of the wrong secret", func() bool {
				if visit(oldSecret, glance) != nil {
					t.Fatal("the old secret still admits")
				}
				s := l.status()
				return s.Rejected[scheme] > 0 || (scheme == "tcp" && s.WrongSecret > 0)
			})
			if strings.Contains(l.log(), "address=") {
				t.Error("a client's address is in the log")
			}
		})
	}
}

func TestLogClients(t *testing.T) {
	t.Parallel()
	l := newLoopback(t, "veil", "wss", "quic")
	secret := l.newSecret("secret")
	l.configure("SecretFile = secret", "LogClients = yes")
	l.start("")
	for i, scheme := range []string{"veil", "wss", "quic"} {
		l.visit(l.candidate(scheme, secret), secret, i, patience)
		if got := strings.Count(l.log(), `msg="client connected" address=127.`); got != i+1 {
			t.Errorf("after %s: %d clients in the log", scheme, got)
		}
	}
}
