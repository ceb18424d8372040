package relay_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/lwo"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
)

// A watched transport counts what arrives for an index that it never chose.
type watched struct {
	transport.ObfuscatedTransport
	indices sync.Map
	foreign *atomic.Int32
}

func (w *watched) Send(packets [][]byte) error {
	for _, p := range packets {
		if wire.Classify(p) == wire.Initiation {
			w.indices.Store(wire.Sender(p), true)
		}
	}
	return w.ObfuscatedTransport.Send(packets)
}

func (w *watched) Receive(deliver func([][]byte)) error {
	return w.ObfuscatedTransport.Receive(func(packets [][]byte) {
		for _, p := range packets {
			if _, ours := w.indices.Load(wire.Receiver(p)); !ours {
				w.foreign.Add(1)
			}
		}
		deliver(packets)
	})
}

func TestFiftyClientsShareAPort(t *testing.T) {
	serverID := wgstack.NewIdentity(1)
	var ids []wgstack.Identity
	var keys []transport.Key
	for i := range 50 {
		ids = append(ids, wgstack.NewIdentity(i+2))
		keys = append(keys, ids[i].Key)
	}
	for name, listen := range map[string]func(string, transport.Key) (transport.Listener, error){"lwo1": lwo.ListenV1, "lwo2": lwo.ListenV2} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			server, address, err := wgstack.NewServer(serverID, ids...)
			testenv.Check(t, err)
			defer server.Close()
			r := relay.New(transport.UDP(address), relay.Options{ServerKey: serverID.Key, ClientKeys: keys})
			defer r.Close()
			l, err := listen("127.0.0.1:0", serverID.Key)
			testenv.Check(t, err)
			go func() { _ = r.Serve(l) }()

			var foreign atomic.Int32
			var clients sync.WaitGroup
			for _, id := range ids {
				c := lwo.V2(l.Addr().String(), serverID.Key)
				if name == "lwo1" {
					c = lwo.V1(l.Addr().String(), serverID.Key, id.Key)
				}
				path, err := c.Connect(ctx, nil)
				testenv.Check(t, err)
				client, err := wgstack.NewClient(id, serverID, &watched{ObfuscatedTransport: path, foreign: &foreign}, 1420)
				testenv.Check(t, err)
				defer client.Close()
				clients.Go(func() {
					if err := client.Echo(ctx, serverID, 20_000); err != nil {
						t.Errorf("client %v: %v", id.Addr, err)
					}
				})
			}
			clients.Wait()
			if s := r.Stats(); foreign.Load() > 0 || s.Clients != 50 || s.Unanswered > 0 || s.Junk > 0 {
				t.Errorf("%d packets reached the wrong client; %+v", foreign.Load(), s)
			}
		})
	}
}

// Version 1 needs the client's key, which this flow's relay never saw a handshake for.
func TestLWO1Resumes(t *testing.T) {
	serverID := wgstack.NewIdentity(1)
	id := wgstack.NewIdentity(2)
	other := wgstack.NewIdentity(3)
	for name, c := range map[string]struct {
		options relay.Options
		secret  transport.Secret
		restart bool
	}{
		"by the index, after a move": {options: relay.Options{ClientKeys: []transport.Key{other.Key, id.Key}}},
		"by the only key":            {options: relay.Options{ClientKeys: []transport.Key{id.Key}}, restart: true},
		"by a join":                  {options: relay.Options{Secrets: []transport.Secret{{1}}}, secret: transport.Secret{1}, restart: true},
	} {
		t.Run(name, func(t *testing.T) {
			// WireGuard would mend it with a new handshake after 15 s.
			ctx, cancel := context.WithTimeout(t.Context(), 14*time.Second)
			defer cancel()
			server, address, err := wgstack.NewServer(serverID, id)
			testenv.Check(t, err)
			defer server.Close()
			var r *relay.Relay
			serve := func(l transport.Listener, err error) string {
				testenv.Check(t, err)
				go func(r *relay.Relay) { _ = r.Serve(l) }(r)
				return l.Addr().String()
			}
			r = relay.New(transport.UDP(address), c.options)
			defer r.Close()
			first := lwo.V2(serve(lwo.ListenV2("127.0.0.1:0", serverID.Key)), serverID.Key)
			m, err := multiplexer.New([]transport.Candidate{first}, multiplexer.Options{ClientKey: id.Key, Secret: c.secret})
			testenv.Check(t, err)
			client, err := wgstack.NewClient(id, serverID, m, 1420)
			testenv.Check(t, err)
			defer client.Close()
			echo, err := client.DialEcho(ctx, serverID)
			testenv.Check(t, err)
			testenv.Check(t, echo.Exchange(100))

			if c.restart {
				r.Close()
				r = relay.New(transport.UDP(address), c.options)
				defer r.Close()
			}
			testenv.Check(t, m.SetCandidates([]transport.Candidate{lwo.V1(serve(lwo.ListenV1("127.0.0.1:0", serverID.Key)), serverID.Key, id.Key)}))
			testenv.Check(t, echo.Exchange(100))
		})
	}
}
