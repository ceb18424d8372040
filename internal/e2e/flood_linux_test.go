package e2e

import (
	"bytes"
	"crypto/rand"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/host/descriptors"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// spray sends datagrams to a listener, each from a new port.
func (l *loopback) spray(scheme string, n int, packet func() []byte) {
	for range n {
		if conn, err := net.Dial("udp", l.addresses[scheme]); err == nil {
			_, _ = conn.Write(packet())
			conn.Close()
		}
	}
}

// occupy opens connections to a listener, which say the same and then idle.
func (l *loopback) occupy(scheme string, n int, say []byte) (conns []net.Conn) {
	for range n {
		if conn, err := net.DialTimeout("tcp", l.addresses[scheme], patience); err == nil {
			l.t.Cleanup(func() { conn.Close() })
			_ = conn.SetDeadline(time.Now().Add(patience))
			_, _ = conn.Write(say) // the relay may have hung up
			conns = append(conns, conn)
		}
	}
	return conns
}

func junk() []byte {
	p := make([]byte, 1200)
	rand.Read(p)
	return p
}

func plausibleData() []byte { return transporttest.Data(strangers, 1, 64) }

func TestClientsOutlastAFlood(t *testing.T) {
	t.Parallel()
	if descriptors.Limit() < 10000 {
		t.Skip("needs more file descriptors")
	}
	l := newLoopback(t, "veil", "udp", "tcp", "wss", "quic")
	secret := l.newSecret("secret")
	l.configure("SecretFile = secret")
	l.start("")
	established := map[string]*visitor{}
	for scheme := range l.addresses {
		established[scheme] = l.visit(l.candidate(scheme, secret), secret, len(established), patience)
		if established[scheme] == nil {
			t.Fatalf("no session over %s", scheme)
		}
	}

	// A plausible packet, then what would make a reader's buffers grow.
	greedy := append([]byte{0, 64}, plausibleData()...)
	greedy = append(append(greedy, bytes.Repeat([]byte{0, 1, 0}, 1000)...), bytes.Repeat([]byte{0xff}, 60000)...)
	var flood, watch sync.WaitGroup
	for _, scheme := range []string{"veil", "udp", "quic"} {
		flood.Go(func() { l.spray(scheme, 5000, junk) })
	}
	flood.Go(func() { l.spray("udp", 20000, plausibleData) })
	flood.Go(func() {
		l.spray("udp", 10000, func() []byte { return transporttest.Initiation(strangers, loopbackKey) })
	})
	flood.Go(func() { l.occupy("wss", 1000, nil) })
	flood.Go(func() { l.occupy("tcp", 1000, nil) })
	flood.Go(func() { l.occupy("tcp", 1000, greedy) })
	over := make(chan struct{})
	for scheme, v := range established {
		watch.Go(func() {
			lost := 0
			for sent := 1; ; sent++ {
				if !v.ping(time.Second) {
					lost++
				}
				select {
				case <-over:
					t.Logf("%s: %d of %d pings lost during the flood", scheme, lost, sent)
					if lost == sent {
						t.Errorf("the client on %s had no service", scheme)
					}
					return
				case <-time.After(10 * time.Millisecond):
				}
			}
		})
	}
	flood.Wait()
	close(over)
	watch.Wait()

	for scheme, v := range established {
		if !v.served() {
			t.Errorf("the client on %s has lost its path", scheme)
		}
	}
	if l.visit(l.candidate("udp", secret), secret, 99, patience) == nil {
		t.Error("a new client finds no room")
	}
	s := l.status()
	peak := l.peakMiB()
	t.Logf("peak %.0f MiB; %+v", peak, s)
	if s.Unanswered == 0 || s.Unanswered > 16384/4+1 || s.Junk == 0 || s.Rejected["veil"] == 0 || peak > 200 {
		t.Error("the flood did not arrive, or is not held to the limits")
	}
}

func TestRunningOutOfDescriptors(t *testing.T) {
	t.Parallel()
	const limit = 100
	l := newLoopback(t, "udp", "tcp")
	secret := l.newSecret("secret")
	l.configure("SecretFile = secret")
	l.start("ulimit -n 100")
	udp := l.candidate("udp", secret)
	first := l.visit(udp, secret, 0, patience)

	idle := l.occupy("tcp", 3*limit, nil)
	netlab.WaitFor(t, "the listener's warning", func() bool { return strings.Contains(l.log(), descriptors.Advice+`" listener=`) })
	l.spray("udp", limit, plausibleData)
	if l.visit(udp, secret, 1, patience) == nil {
		t.Fatal("strangers have kept a client out")
	}
	for _, conn := range idle {
		conn.Close()
	}

	// Now clients take them all, and none of those can be made to go.
	var crowd []*visitor
	refused := l.status().Refused
	for index := 2; ; index++ {
		if v := l.visit(udp, secret, index, glance); v != nil {
			crowd = append(crowd, v)
		} else if s := l.status(); s.Refused > refused && s.Clients > limit/2 && s.Unanswered == 0 {
			break
		}
		if index > 2*limit {
			t.Fatalf("nobody is refused: %+v", l.status())
		}
	}
	if s := l.status(); s.NoDescriptor == 0 || !strings.Contains(l.log(), descriptors.Advice+`" error=`) {
		t.Errorf("the shortage is not reported: %+v", s)
	}
	for i, v := range append(crowd, first) {
		if !v.served() {
			t.Fatalf("client %d has lost its service", i)
		}
	}

	// A reload still works, and this one frees them.
	secret = l.newSecret("secret")
	if !l.reload() || l.visit(l.candidate("tcp", secret), secret, 999, patience) == nil {
		t.Error("the relay has not recovered")
	}
}
