package httpstream_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/testkit/testnginx"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/httpstream"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/transport/ws"
)

// By default nginx holds each request whole, buffers each response, speaks
// HTTP/1.0 to the relay on a new connection each time, and passes no Upgrade.
const server = `
server {
	listen SECURE ssl;
	listen PLAIN;
	ssl_certificate "%s";
	ssl_certificate_key "%s";
	location / { proxy_pass http://%s; proxy_ignore_headers X-Accel-Buffering; %s }
}`

// A front is a relay behind nginx.
type front struct {
	relay         transport.Listener
	secure, plain transport.Candidate
	plainAddress  string
}

func newFront(t *testing.T, directives string) front {
	cert := testcert.New(t)
	relay := testenv.Must(ws.Listen("127.0.0.1:0", listenOptions(testcert.Cert{})))
	secure, plain := testnginx.Start(t, fmt.Sprintf(server, cert.CertFile, cert.KeyFile, echotest.Serve(t, relay), directives))
	return front{
		relay:        relay,
		secure:       testenv.Must(httpstream.Candidate(secure, httpstream.Options{Path: path, Token: token, Pin: cert.Pin})),
		plain:        testenv.Must(httpstream.Candidate(plain, httpstream.Options{Path: path, Token: token, NoTLS: true})),
		plainAddress: plain,
	}
}

func TestThroughNginx(t *testing.T) {
	t.Parallel()
	for name, directives := range map[string]string{
		"as it comes":        "",
		"no keep-alive":      "keepalive_timeout 0;",
		"three a connection": "keepalive_requests 3;",
		"no header or query": `proxy_pass_request_headers off; set $args "";`,
		"gzip, in chunks":    "gzip on; gzip_types *; gzip_min_length 1;",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFront(t, directives)
			echotest.Dial(t, f.secure).Check(32, 1452, 0xffff)
			echotest.Dial(t, f.plain).Check(32, 1452, 0xffff, 96, 96, 96, 96, 96, 96)
		})
	}
}

func TestNginxWithNoRelayBehindIt(t *testing.T) {
	t.Parallel()
	f := newFront(t, "")
	upgrade := testenv.Must(ws.Candidate(f.plainAddress, ws.Options{Path: path, Token: token, NoTLS: true}))
	if _, err := upgrade.Connect(t.Context(), nil); err == nil {
		t.Error("this nginx passes WebSockets, so the other tests show nothing")
	}
	client := echotest.Dial(t, f.plain)
	client.Check(32)
	f.relay.Close()
	_, refused := f.plain.Connect(t.Context(), nil)
	for _, err := range []error{client.End(), refused} {
		if !strings.Contains(fmt.Sprint(err), "is the relay running") {
			t.Errorf("after the relay stopped: %v", err)
		}
	}
}

// Each cut counts as a failure, so a client that did not learn would give up.
func TestNginxThatWaitsLessThanTheRelayHolds(t *testing.T) {
	t.Parallel()
	client := echotest.Dial(t, newFront(t, "proxy_read_timeout 1100ms;").plain)
	client.Check(32)
	time.Sleep(5 * time.Second)
	client.Check(32)
}

func TestNginxThatTakesSmallBodies(t *testing.T) {
	t.Parallel()
	path := testenv.Must(newFront(t, "client_max_body_size 12k;").plain.Connect(t.Context(), nil))
	defer path.Close()
	const burst = 40
	echoed := make(chan int, 1<<10)
	go path.Receive(func(packets [][]byte) { //nolint:errcheck // Send tells
		for _, p := range packets {
			echoed <- len(p)
		}
	})
	// The first bursts are lost, until the client has found the limit.
	for round := range 20 {
		var batch [][]byte
		for range burst {
			batch = append(batch, bytes.Clone(transporttest.Data(1, 1, 1024+16*round)))
		}
		testenv.Check(t, path.Send(batch))
		if count(echoed, 1024+16*round, burst) == burst {
			return
		}
	}
	t.Error("no burst came back whole")
}

// count returns how many of a size come, up to most, before a pause.
func count(sizes <-chan int, size, most int) (n int) {
	for n < most {
		select {
		case got := <-sizes:
			if got == size {
				n++
			}
		case <-time.After(time.Second):
			return n
		}
	}
	return n
}
