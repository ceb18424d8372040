package ws_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/ws"
)

func TestTheRequestHasChromesOrderAndSpelling(t *testing.T) {
	l := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	go func() {
		_, _ = testenv.Must(ws.Candidate(l.Addr().String(), ws.Options{NoTLS: true})).Connect(t.Context(), nil)
	}()
	conn := testenv.Must(l.Accept())
	defer conn.Close()
	var names []string
	for lines := bufio.NewScanner(conn); lines.Scan() && lines.Text() != ""; {
		names = append(names, strings.Fields(lines.Text())[0])
	}
	const want = "GET Host: Connection: Pragma: Cache-Control: User-Agent: Upgrade: Origin: Sec-WebSocket-Version: " +
		"Accept-Encoding: Accept-Language: Sec-WebSocket-Key: Sec-WebSocket-Extensions:"
	if got := strings.Join(names, " "); got != want {
		t.Errorf("got %s", got)
	}
}

// foreignEcho is a WebSocket server that is no listener of ours.
func foreignEcho(t *testing.T, o *websocket.AcceptOptions, prepare http.HandlerFunc) transport.Candidate {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		prepare(w, r)
		if conn, err := websocket.Accept(w, r, o); err == nil {
			stream := websocket.NetConn(t.Context(), conn, websocket.MessageBinary)
			_, _ = io.Copy(stream, stream)
			_ = conn.CloseNow()
		}
	}))
	t.Cleanup(server.Close)
	return testenv.Must(ws.Candidate(server.Listener.Addr().String(), ws.Options{NoTLS: true}))
}

func TestAProxyMayCompressAndSendHints(t *testing.T) {
	for _, mode := range []websocket.CompressionMode{websocket.CompressionContextTakeover, websocket.CompressionNoContextTakeover} {
		c := foreignEcho(t, &websocket.AcceptOptions{CompressionMode: mode, CompressionThreshold: 1}, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusEarlyHints)
		})
		echotest.Dial(t, c).Check(32, 1400, 1400)
	}
}

// Release 1 accepts with the library's defaults, and nginx by default changes Host.
func TestAServerThatRefusesTheOriginIsAskedWithout(t *testing.T) {
	var requests atomic.Int32
	c := foreignEcho(t, nil, func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		r.Host = "upstream"
	})
	echotest.Dial(t, c).Check(32)
	echotest.Dial(t, c).Check(32)
	if n := requests.Load(); n != 3 {
		t.Errorf("two dials took %d requests, want 3", n)
	}
}
