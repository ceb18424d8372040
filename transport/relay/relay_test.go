package relay_test

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

const clientIndex, serverIndex = 1, 2

var (
	serverKey = transport.Key{2}
	secret    = transport.Secret{3}
	box       = control.ClientBox(secret)
)

// A bench is a relay in virtual time. The test plays both the clients and WireGuard.
type bench struct {
	t           *testing.T
	options     relay.Options
	relay       *relay.Relay
	front, back *transporttest.Port
	seq         uint64

	mu      sync.Mutex
	origin  netip.Addr // of the flows that come next
	sockets []*end     // the relay's, as WireGuard sees them
}

// An end collects what reaches it.
type end struct {
	send func([][]byte) error
	mu   sync.Mutex
	got  [][]byte
}

func (e *end) Deliver(packets [][]byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.got = append(e.got, bytes.Clone(packets[0]))
}

func (*end) Closed() {}

func (e *end) say(packets ...[]byte) {
	_ = e.send(packets)
	synctest.Wait()
}

func (e *end) take() (got [][]byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	got = e.got
	e.got = nil
	return got
}

func run(t *testing.T, o relay.Options, f func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		addr := netip.MustParseAddrPort("192.0.2.1:1")
		o.ServerKey = serverKey
		b := &bench{t: t, options: o, front: transporttest.NewPort(addr), back: transporttest.NewPort(addr)}
		wireguard := b.back.Listen()
		defer wireguard.Close()
		go func() {
			_ = wireguard.Serve(func(flow transport.Flow, first [][]byte) transport.Receiver {
				e := &end{send: flow.Send}
				e.Deliver(first)
				b.mu.Lock()
				defer b.mu.Unlock()
				b.sockets = append(b.sockets, e)
				return e
			})
		}()
		b.restart()
		defer func() { b.relay.Close() }()
		f(b)
	})
}

func (b *bench) restart() {
	if b.relay != nil {
		b.relay.Close()
	}
	r := relay.New(b.back.Candidate(""), b.options)
	l := placed{b.front.Listen(), b}
	go func() { _ = r.Serve(l) }()
	b.relay = r
}

func (b *bench) dial() *end {
	path, _ := b.front.Candidate("").Connect(b.t.Context(), nil)
	b.t.Cleanup(func() { path.Close() })
	e := &end{send: path.Send}
	go func() { _ = path.Receive(e.Deliver) }()
	return e
}

// socket returns the newest, and checks how many there have been.
func (b *bench) socket(count int) *end {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.sockets) != count {
		b.t.Fatalf("WireGuard has heard from %d sockets, want %d", len(b.sockets), count)
	}
	return b.sockets[count-1]
}

func (b *bench) join(initiation []byte, echo control.Challenge) []byte {
	b.seq++
	return b.boxed(control.Message{Kind: control.Join, Seq: b.seq, Handshake: initiation, Challenge: echo})
}

func (*bench) boxed(m control.Message) []byte { return box.Seal(m, 300) }

func (b *bench) expect(e *end, want ...[]byte) {
	b.t.Helper()
	if got := e.take(); !slices.EqualFunc(got, want, bytes.Equal) {
		b.t.Fatalf("got %d packets, want %d:\n%.24x\n%.24x", len(got), len(want), got, want)
	}
}

func (b *bench) expectAck(e *end) control.Message {
	b.t.Helper()
	got := e.take()
	if len(got) != 1 || len(got[0]) > 304 {
		b.t.Fatalf("got %d packets, want one ack no larger than the join", len(got))
	}
	ack, ok := box.Open(got[0])
	if !ok || ack.Kind != control.Ack {
		b.t.Fatalf("not an ack: %+v", ack)
	}
	return ack
}

// connect makes a session, and returns its downlink, its socket and every join sent.
func (b *bench) connect() (client, socket *end, joins [][]byte) {
	client = b.dial()
	joins = append(joins, b.join(transporttest.Initiation(clientIndex, serverKey), control.Challenge{}))
	client.say(joins[0])
	socket = b.socket(1)
	socket.take()
	socket.say(transporttest.Response(serverIndex, clientIndex, transport.Key{}))
	joins = append(joins, b.join(nil, b.expectAck(client).Challenge))
	client.say(joins[1])
	if !b.expectAck(client).Downlink {
		b.t.Fatal("the echo did not bring the downlink")
	}
	return client, socket, joins
}

func (b *bench) expectDownlink(socket, client *end) {
	b.t.Helper()
	p := transporttest.Data(clientIndex, 1, 64)
	socket.say(p)
	b.expect(client, p)
}

func TestJunkGetsNoStateAndNoAnswer(t *testing.T) {
	for _, s := range []transport.Secret{{}, secret} {
		run(t, relay.Options{Secrets: []transport.Secret{s}}, func(b *bench) {
			junk := [][]byte{
				{}, []byte("GET / HTTP/1.1\r\n\r\n"), make([]byte, 148), transporttest.Initiation(1, transport.Key{9}),
				transporttest.Response(1, 2, serverKey), transporttest.Cookie(1), transporttest.Data(1, 1<<63, 200),
				control.ClientBox(transport.Secret{9}).Seal(control.Message{Kind: control.Join, Seq: 1}, 0),
			}
			stranger := b.dial()
			stranger.say(junk...)
			b.expect(stranger)
			if got := b.relay.Stats(); got != (relay.Stats{Junk: 5, WrongSecret: 2, WrongKey: 1}) || len(b.sockets) > 0 {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestIdleClientsExpire(t *testing.T) {
	run(t, relay.Options{}, func(b *bench) {
		answered := b.dial()
		unanswered := b.dial()
		persistent := b.dial()
		data := transporttest.Data(serverIndex, 1, 64)
		answered.say(data)
		b.expectDownlink(b.socket(1), answered)
		unanswered.say(data)
		for _, step := range []struct{ seconds, clients int }{{20, 3}, {60, 2}, {170, 2}, {200, 2}, {320, 1}} {
			for time.Since(time.Date(2000, 1, 1, 0, 0, step.seconds, 0, time.UTC)) < 0 {
				persistent.say(data)
				time.Sleep(time.Second)
			}
			if got := b.relay.Stats().Clients; got != step.clients {
				t.Errorf("%d clients after %d s, want %d", got, step.seconds, step.clients)
			}
		}
		b.socket(4) // WireGuard never answered the persistent one, so it had to start again
	})
}

func TestStrangersCannotCrowdClientsOut(t *testing.T) {
	run(t, relay.Options{MaxClients: 8}, func(b *bench) {
		data := transporttest.Data(serverIndex, 1, 64)
		sockets := 0
		newcomer := func() (client, socket *end) {
			client = b.dial()
			client.say(data)
			sockets++
			return client, b.socket(sockets)
		}
		first, firstSocket := newcomer()
		b.expectDownlink(firstSocket, first)
		for range 100 {
			newcomer()
		}
		if s := b.relay.Stats(); s.Clients > 4 {
			t.Errorf("after a flood: %+v", s)
		}
		for peer := range uint32(7) {
			_, socket := newcomer()
			socket.say(transporttest.Data(100+peer, 1, 64))
		}
		b.dial().say(data)
		if s := b.relay.Stats(); s.Clients != 8 || s.Unanswered != 0 || s.Refused != 1 {
			t.Errorf("when full: %+v", s)
		}
		b.expectDownlink(firstSocket, first)
	})
}

func TestRacedInitiationIsForwardedOnceAndAnsweredEverywhere(t *testing.T) {
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		initiation := transporttest.Initiation(clientIndex, serverKey)
		response := transporttest.Response(serverIndex, clientIndex, transport.Key{})
		early := b.dial()
		other := b.dial()
		late := b.dial()
		bystander := b.dial()
		for _, e := range []*end{early, other} {
			e.say(b.join(initiation, control.Challenge{}))
			b.expect(e) // WireGuard has not vouched for it
		}
		bystander.say(b.join(nil, control.Challenge{}))
		socket := b.socket(1)
		cookie := transporttest.Cookie(clientIndex)
		socket.say(cookie)
		b.expect(early, cookie)
		b.expect(other, cookie)
		socket.say(response)
		late.say(b.join(initiation, control.Challenge{}))
		for _, e := range []*end{early, other, late} {
			if ack := b.expectAck(e); !bytes.Equal(ack.Handshake, response) || ack.Downlink {
				t.Errorf("got %+v", ack)
			}
		}
		b.expect(bystander)
		b.expect(b.socket(1), initiation)
	})
}

func TestOnlyAnEchoMovesTheDownlink(t *testing.T) {
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		old, socket, _ := b.connect()
		old.say(b.join(nil, control.Challenge{}))
		oldChallenge := b.expectAck(old).Challenge

		moved := b.dial()
		data := transporttest.Data(serverIndex, 1, 64)
		moved.say(data) // as after a NAT's rebinding
		b.expect(b.socket(1), data)
		b.expectDownlink(socket, old)

		moved.say(b.join(nil, oldChallenge))
		challenge := b.expectAck(moved).Challenge
		moved.say(data)
		b.expectDownlink(socket, old)

		delayed := b.join(nil, oldChallenge)
		moved.say(b.join(nil, challenge))
		old.say(delayed)
		if !b.expectAck(moved).Downlink || b.expectAck(old).Downlink {
			t.Error("the newest echo did not decide")
		}
		b.expectDownlink(socket, moved)
	})
}

func TestReplaysMeetSilence(t *testing.T) {
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		client, socket, joins := b.connect()
		observer := b.dial()
		observer.say(joins...)
		client.say(joins...) // from the client's address, too
		b.expect(observer)
		b.expect(client)
		b.expect(socket)
		b.expectDownlink(socket, client)

		// A restarted relay has forgotten what it saw, and WireGuard has not.
		unseen := b.join(nil, control.Challenge{})
		b.restart()
		observer.say(transporttest.Data(serverIndex, 1, 64))
		observer.say(joins...)
		client.say(b.join(nil, control.Challenge{}), transporttest.Data(serverIndex, 2, 64))
		socket = b.socket(2)
		answer := transporttest.Data(clientIndex, 2, 64)
		socket.say(answer)
		client.say(b.join(nil, b.expectAck(client).Challenge))
		if got := client.take(); len(got) != 2 || !bytes.Equal(got[0], answer) {
			t.Errorf("got %d packets, want the answer that waited for a downlink, and an ack", len(got))
		}
		observer.say(unseen)
		b.expectDownlink(socket, client)
		b.expect(observer)
	})
}

func TestSessionTakesOverTheSocketThatWireGuardRoamedTo(t *testing.T) {
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		spare := b.dial()
		client := b.dial()
		spare.say(b.join(nil, control.Challenge{}))
		client.say(transporttest.Data(serverIndex, 1, 64))
		socket := b.socket(1)
		b.expectDownlink(socket, client)
		client.say(b.join(nil, control.Challenge{}))
		if !b.expectAck(client).Downlink {
			t.Error("the downlink was lost")
		}
		data := transporttest.Data(serverIndex, 2, 64)
		socket.take()
		for _, from := range []*end{spare, client, b.dial()} {
			from.say(data)
			b.expect(socket, data)
		}
		if s := b.relay.Stats(); s.Clients != 1 || s.Sessions != 1 {
			t.Errorf("%+v", s)
		}
	})
}

func TestSessionKeepsItsDownlinkAmongManyPaths(t *testing.T) {
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		client, socket, _ := b.connect()
		client.say(b.boxed(control.Message{Kind: 99, Seq: 1000}))
		for range 100 {
			e := b.dial()
			e.say(b.join(nil, control.Challenge{}))
			b.expectAck(e)
		}
		b.expectDownlink(socket, client)
		for _, p := range socket.take() {
			t.Errorf("WireGuard got a packet of kind %d", wire.Classify(p))
		}
	})
}

func TestServeRefusesAHostName(t *testing.T) {
	r := relay.New(transport.UDP("localhost:51820"), relay.Options{})
	defer r.Close()
	l := transporttest.NewPort(netip.MustParseAddrPort("192.0.2.1:1")).Listen()
	if err := r.Serve(l); err == nil || !strings.Contains(err.Error(), "IP address") {
		t.Errorf("got %v", err)
	}
}
