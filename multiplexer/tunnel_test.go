package multiplexer_test

import (
	"context"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/cli/demo/censor"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// TestRealWireGuard holds the model of the other tests to the real thing, on real sockets.
func TestRealWireGuard(t *testing.T) {
	for _, s := range []transport.Secret{secret, noSecret} {
		t.Run(fmt.Sprint("secret=", s == secret), func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			serverID, id := wgstack.NewIdentity(1), wgstack.NewIdentity(2)
			server, address, err := wgstack.NewServer(serverID, id)
			testenv.Check(t, err)
			defer server.Close()
			r := relay.New(transport.UDP(address), relay.Options{ServerKey: serverID.Key, Secrets: []transport.Secret{s}})
			defer r.Close()
			listen := func() transport.Listener {
				l, err := transport.ListenUDP("127.0.0.1:0")
				testenv.Check(t, err)
				t.Cleanup(func() { l.Close() })
				return l
			}
			front, impostor := listen(), listen()
			go func() { _ = r.Serve(front) }()
			go func() {
				_ = impostor.Serve(func(flow transport.Flow, packets [][]byte) transport.Receiver {
					_ = flow.Send([][]byte{transporttest.Response(7, wire.Sender(packets[0]), id.Key)})
					return nil
				})
			}()
			middle, err := censor.New(front.Addr(), func([]byte, bool) bool { return false })
			testenv.Check(t, err)
			defer middle.Close()

			candidates := []transport.Candidate{
				transport.UDP(impostor.Addr().String()),
				transport.UDP(middle.Addr()),
				transport.UDP(fmt.Sprint("localhost:", front.Addr().Port())),
			}
			candidates[0].NoControl = true
			m, err := multiplexer.New(candidates[:2], multiplexer.Options{
				ClientKey: id.Key, ServerKey: serverID.Key, Secret: s,
				Resolvers: []netip.AddrPort{impostor.Addr()}, // never this machine's own
			})
			testenv.Check(t, err)
			client, err := wgstack.NewClient(id, serverID, m, 1420)
			testenv.Check(t, err)
			defer client.Close()
			echo, err := client.DialEcho(ctx, serverID)
			testenv.Check(t, err)
			expect := func(c transport.Candidate) {
				t.Helper()
				testenv.Check(t, echo.Exchange(1000))
				if got := m.Status().Selected; got != c.Name {
					t.Errorf("selected %q, want %q", got, c.Name)
				}
			}
			expect(candidates[1])
			testenv.Check(t, m.SetCandidates(candidates[1:]))
			middle.Set(func(_ []byte, up bool) bool { return !up })
			expect(candidates[2])
		})
	}
}
