package relay_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

const home, elsewhere = "192.0.2.1", "198.51.100.1"

// placed gives each new flow the bench's origin for its address.
type placed struct {
	transport.Listener
	bench *bench
}

type placedFlow struct {
	transport.Flow
	addr netip.Addr
}

func (f placedFlow) RemoteAddr() netip.AddrPort { return netip.AddrPortFrom(f.addr, 1) }

func (l placed) Serve(accept transport.Acceptor) error {
	return l.Listener.Serve(func(f transport.Flow, first [][]byte) transport.Receiver {
		l.bench.mu.Lock()
		origin := l.bench.origin
		l.bench.mu.Unlock()
		return accept(placedFlow{f, origin}, first)
	})
}

// arrive sends a packet from a new port. The socket is nil if that got none.
func (b *bench) arrive(from string, first []byte) (client, socket *end) {
	b.mu.Lock()
	b.origin = netip.MustParseAddr(from)
	before := len(b.sockets)
	b.mu.Unlock()
	client = b.dial()
	client.say(first)
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.sockets) > before {
		socket = b.sockets[before]
	}
	return client, socket
}

// admit is arrive, for one that must get in and that WireGuard answers.
func (b *bench) admit(from string, first, answer []byte) (client, socket *end) {
	b.t.Helper()
	client, socket = b.arrive(from, first)
	if socket == nil {
		b.t.Fatalf("a client is refused: %+v", b.relay.Stats())
	}
	socket.say(answer)
	if len(client.take()) != 1 {
		b.t.Fatalf("WireGuard's answer did not arrive: %+v", b.relay.Stats())
	}
	return client, socket
}

func data(index uint32) []byte { return transporttest.Data(index, 1, 64) }

func initiation(index uint32) []byte { return transporttest.Initiation(index, serverKey) }

func response(index uint32, to transport.Key) []byte { return transporttest.Response(index, index, to) }

func TestAPeerThatKeepsMovingPaysForIt(t *testing.T) {
	mover := transport.Key{7}
	peers := []transport.Key{mover, {8}, {9}}
	handshake := func(b *bench, i uint32) { b.admit(home, initiation(100+i), response(100+i, mover)) }
	session := func(claimed transport.Key) func(*bench, uint32) {
		return func(b *bench, i uint32) {
			join := control.Message{Kind: control.Join, Seq: 1, Session: control.SessionID{1, byte(i)}, ClientKey: claimed, Handshake: initiation(100 + i)}
			b.admit(home, b.boxed(join), response(100+i, mover))
		}
	}
	for name, c := range map[string]struct {
		keys       []transport.Key
		move       func(b *bench, i uint32)
		recognised bool
	}{
		"data":                       {nil, func(b *bench, _ uint32) { b.admit(home, data(100), data(100)) }, true},
		"data from many networks":    {nil, func(b *bench, i uint32) { b.admit(fmt.Sprintf("10.0.%d.1", i), data(100), data(100)) }, true},
		"handshakes":                 {peers, handshake, true},
		"sessions":                   {nil, session(mover), true},
		"sessions as someone else":   {peers, session(peers[1]), true},
		"handshakes, with no keys":   {nil, handshake, false},
		"false claims, with no keys": {nil, session(peers[1]), false},
	} {
		for _, room := range []int{12, 64} {
			t.Run(fmt.Sprint(name, " in ", room), func(t *testing.T) {
				run(t, relay.Options{MaxClients: room, ClientKeys: c.keys, Secrets: []transport.Secret{secret}}, func(b *bench) {
					idle, idleSocket := b.admit(elsewhere, initiation(clientIndex), response(clientIndex, peers[1]))
					busy, busySocket := b.admit(home, initiation(2), response(2, peers[2]))
					for i := range uint32(200) {
						c.move(b, i)
						busy.say(data(2))
						time.Sleep(20 * time.Millisecond)
					}
					b.admit(home, initiation(3), response(3, transport.Key{10}))
					b.expectDownlink(idleSocket, idle)
					b.expectDownlink(busySocket, busy)
					if s := b.relay.Stats(); s.Displaced == 0 || s.Clients > room || (c.recognised && s.Clients > 20) {
						t.Errorf("%+v", s)
					}
				})
			})
		}
	}
}

func TestASocketThatWireGuardReturnsToIsKept(t *testing.T) {
	run(t, relay.Options{}, func(b *bench) {
		client, socket := b.admit(home, data(serverIndex), data(clientIndex))
		for range 100 {
			b.admit(home, data(serverIndex), data(clientIndex))
			b.expectDownlink(socket, client)
		}
	})
}

func TestChoosingAnothersIndexHarmsNobody(t *testing.T) {
	run(t, relay.Options{}, func(b *bench) {
		client, socket := b.admit(home, initiation(clientIndex), response(clientIndex, transport.Key{7}))
		b.admit(elsewhere, initiation(clientIndex), response(clientIndex, transport.Key{8}))
		b.expectDownlink(socket, client)
		for range 100 {
			b.admit(elsewhere, data(serverIndex), data(clientIndex))
		}
		b.expectDownlink(socket, client)
	})
}

func TestOneNATMayHaveAllTheRoom(t *testing.T) {
	const room = 100
	var keys []transport.Key
	for i := range byte(room) {
		keys = append(keys, transport.Key{1, i})
	}
	run(t, relay.Options{MaxClients: room, ClientKeys: keys}, func(b *bench) {
		var sockets []*end
		for i, key := range keys {
			_, socket := b.admit(home, initiation(uint32(i)), response(uint32(i), key))
			sockets = append(sockets, socket)
		}
		for i, key := range keys { // those that came while there was room show their keys now
			sockets[i].say(response(uint32(room+i), key))
		}
		b.arrive(elsewhere, data(serverIndex))
		if s := b.relay.Stats(); s.Clients != room || s.Displaced != 0 || s.Refused != 1 {
			t.Errorf("%+v", s)
		}
	})
}

func TestAFloodTakesNeitherTheTurnNorThePlaceOfOthers(t *testing.T) {
	for name, first := range map[string]func(uint32) []byte{"data": data, "initiations": initiation} {
		t.Run(name, func(t *testing.T) {
			run(t, relay.Options{MaxClients: 64}, func(b *bench) {
				flood := func() {
					for i := range 250 {
						b.arrive(fmt.Sprintf("2001:db8:0:%x::1", i), first(9))
					}
				}
				flood()
				if b.relay.Stats().Refused == 0 {
					t.Fatal("the flood is not paced")
				}
				client, socket := b.arrive("2001:db8:1::1", first(serverIndex))
				if socket == nil {
					t.Fatal("the flood took the client's turn")
				}
				time.Sleep(time.Second)
				flood()
				b.expectDownlink(socket, client)
			})
		})
	}
}

func TestIgnoredInitiationsArePaced(t *testing.T) {
	for name, wrap := range map[string]func(*bench) []byte{
		"bare":   func(*bench) []byte { return initiation(9) },
		"joined": func(b *bench) []byte { return b.join(initiation(9), control.Challenge{}) },
	} {
		run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
			flooder, socket := b.arrive(home, wrap(b))
			for range 500 {
				flooder.say(wrap(b))
			}
			if got := len(socket.take()); got > 200 {
				t.Errorf("%s: %d of a flood reached WireGuard", name, got)
			}
			client, socket := b.arrive(home, initiation(clientIndex))
			for range 4 {
				client.say(initiation(clientIndex))
			}
			if got := len(socket.take()); got != 5 {
				t.Errorf("%s: %d of a client's 5 tries reached WireGuard", name, got)
			}
		})
	}
}
