package water

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	a "github.com/wgmux/wgmux/internal/testkit/asm"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/tcp"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func TestConformance(t *testing.T) {
	eachPlain(t, func(t *testing.T, m *Module, config []byte) { transporttest.Run(t, subject(t, m, config)) })
}

func TestNetConn(t *testing.T) {
	eachPlain(t, func(t *testing.T, m *Module, config []byte) {
		nettest.TestConn(t, func() (client, server net.Conn, stop func(), err error) {
			client, server = connect(t, m, m, config)
			check(t, errors.Join(client.SetDeadline(time.Time{}), server.SetDeadline(time.Time{})))
			return client, server, func() { // some of its tests leave both ends full
				var closing sync.WaitGroup
				closing.Go(func() { client.Close() })
				server.Close()
				closing.Wait()
			}, nil
		})
	})
}

// tunnel sends a megabyte there and back between two real WireGuard devices.
func tunnel(t *testing.T, client, server transporttest.Subject) {
	clientID := wgstack.NewIdentity(2)
	serverID := wgstack.NewIdentity(1)
	secret := transport.Secret{1}
	serverHost, address, err := wgstack.NewServer(serverID, clientID)
	defer must(serverHost, err)(t).Close()
	r := relay.New(transport.UDP(address), relay.Options{ServerKey: serverID.Key, Secrets: []transport.Secret{secret}})
	defer r.Close()
	l := must(server.Listen(loopback))(t)
	go r.Serve(l) //nolint:errcheck // ends with Close

	options := multiplexer.Options{ClientKey: clientID.Key, ServerKey: serverID.Key, Secret: secret}
	mux := must(multiplexer.New([]transport.Candidate{client.Candidate(l.Addr().String())}, options))(t)
	host := must(wgstack.NewClient(clientID, serverID, mux, mux.Status().MTU))(t)
	defer host.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()
	if err := host.Echo(ctx, serverID, 1<<20); err != nil {
		t.Errorf("%v, with %+v", err, mux.Status())
	}
}

func TestCarriesATunnel(t *testing.T) {
	eachPlain(t, func(t *testing.T, m *Module, config []byte) {
		tunnel(t, subject(t, m, config), subject(t, m, config))
		// With no disguise, what is left is the framing of package tcp.
		tunnel(t, subject(t, m, nil), transporttest.Subject{Listen: listenTCP})
	})
}

// reverse.wasm reverses each read by itself, so only ping-pong survives it.
func TestReverseAnswersPingPong(t *testing.T) {
	m := theirs(t, "reverse.wasm")
	for name, ends := range map[string][2]*Module{"dialer": {m, nil}, "listener": {nil, m}, "both": {m, m}} {
		t.Run(name, func(t *testing.T) {
			client, server := connect(t, ends[0], ends[1], nil)
			for size := 1; size <= 1024; size += 11 {
				sent := random(size)
				want := bytes.Clone(sent)
				if ends[0] != ends[1] {
					slices.Reverse(want)
				}
				check(t, transfer(client, server, sent, want))
				check(t, transfer(server, client, sent, want))
			}
		})
	}
}

func TestTheWireIsWhatTheModuleWrites(t *testing.T) {
	client, server := connect(t, nil, own(t), []byte{0x20}) // which swaps the case
	check(t, transfer(client, server, []byte("HELLOping"), []byte("PING")))
	check(t, transfer(server, client, []byte("pong"), []byte("HELLOPONG")))
}

// Writes that waited for the network would deadlock here.
func TestOverloadBothWays(t *testing.T) {
	eachPlain(t, func(t *testing.T, m *Module, _ []byte) {
		client, server := connect(t, m, m, nil)
		up := random(8 << 20)
		down := random(8 << 20)
		var both sync.WaitGroup
		both.Go(func() { check(t, transfer(client, server, up, up)) })
		both.Go(func() { check(t, transfer(server, client, down, down)) })
		both.Wait()
	})
}

func TestAFullDirectionDoesNotHoldUpTheOther(t *testing.T) {
	eachPlain(t, func(t *testing.T, m *Module, _ []byte) {
		client, server := connect(t, m, m, nil)
		check(t, client.SetWriteDeadline(time.Now().Add(300*time.Millisecond)))
		if n, err := client.Write(make([]byte, 64<<20)); err == nil {
			t.Errorf("%d bytes were taken that nobody reads", n)
		}
		check(t, transfer(server, client, key, key))
		server.Close()
	})
}

func TestCloseSendsWhatWasWritten(t *testing.T) {
	eachPlain(t, func(t *testing.T, m *Module, config []byte) {
		client, server := connect(t, m, m, config)
		sent := random(300 << 10)
		go func() {
			_, _ = server.Write(sent) // a failure shows at the other end
			server.Close()
		}()
		if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("got %d of %d bytes, and error %v", len(got), len(sent), err)
		}
		_, err := client.Write(key)
		wantError(t, err, "closed the connection")
	})
}

func TestConfiguration(t *testing.T) {
	m := own(t)
	_, err := m.Candidate("127.0.0.1:1", []byte{})
	wantError(t, err, "module guest.wasm: watm_init_v1 failed with WASI error 28 (invalid argument); check its configuration")
	_, err = m.Listen(loopback, []byte{})
	wantError(t, err, "check its configuration")
	_, err = m.Listen(loopback, make([]byte, MaxConfig+1))
	wantError(t, err, "larger than the limit of 1024 KiB")

	client, server := connect(t, m, m, random(MaxConfig))
	check(t, transfer(client, server, key, key))

	l := must(m.Listen(loopback, key))(t)
	defer l.Close()
	go l.Serve(nil) //nolint:errcheck // ends with Close
	_, err = (&Dialer{Module: m, Config: []byte("other")}).Dial("tcp", l.Addr().String())
	wantError(t, err, "watm_dial_v1 failed with WASI error 65 (protocol error)")
}

func TestDialFailures(t *testing.T) {
	d := &Dialer{Module: own(t), Config: key}
	silent := listen(t, nil, nil)
	address := silent.Addr().String()
	for _, c := range [][3]string{
		{"udp", address, "unknown network udp"},
		{"tcp6", address, "not an address for tcp6"},
		{"tcp", "localhost:1", "looks no names up"},
	} {
		_, err := d.Dial(c[0], c[1])
		wantError(t, err, c[2])
	}

	// A cancelled handshake gives up its socket.
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := d.DialContext(ctx, "tcp", address)
		failed <- err
	}()
	server := must(silent.Accept())(t)
	defer server.Close()
	must(io.ReadFull(server, make([]byte, len("hello"))))(t)
	cancel()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	must(io.ReadAll(server))(t)

	refusal := errors.New("refused by the hook")
	d.Bypass = func(string, syscall.RawConn) error { return refusal }
	if _, err := d.Dial("tcp", address); !errors.Is(err, refusal) {
		t.Errorf("got %v, want the hook's error", err)
	}
}

// WATER's loop reads from one side until that says EAGAIN.
func TestAGuestThatIgnoresTheOtherSideIsRefusedOnlyOnce(t *testing.T) {
	g := &guest{conn: newConn(t.Context(), true), lastFD: fdApp, streak: maxStreak}
	defer g.cancel()
	g.files[fdApp] = file{kind: kindStream, flags: flagNonblocking}
	g.up.in.WriteString("up")
	g.down.in.WriteString("down")
	if got := g.fdRead([]uint64{fdApp}); got != errnoAgain {
		t.Fatalf("the read after a full turn gave errno %d", got)
	}
	if g.mustYield(fdApp) {
		t.Error("the next read would be refused too")
	}
}

// The guest reads a header and then a body, and ends if it is refused the body.
func TestTheNetworksTurnEndsBetweenMessages(t *testing.T) {
	const header, size, messages = 10, 990, 3 * maxStreak / 1000
	refused := func(n int32) a.Code { return a.Seq(store(0, 1024, n), host("fd_read", fdNetwork, 0, 1, 8)) }
	untilRefused := a.Loop(refused(header), a.Const(0), a.Equal,
		a.If(refused(size), a.If(a.Op(0x00)), write(fdApp, 1), sleep(1), a.Op(0x0c, 1)))
	body := a.Seq(host("fd_fdstat_set_flags", fdNetwork, flagNonblocking), a.Drop, sleep(1), untilRefused, read(fdApp, 1), write(fdNetwork, 1), sleep(1), a.Const(0))
	virtual(t, bodies{exportStart: body}, func(t *testing.T, c *conn, peer net.Conn) {
		must(c.Write([]byte{1}))(t)
		go peer.Write(make([]byte, messages*(header+size))) //nolint:errcheck // the guest stops early
		must(peer.Read(make([]byte, 1)))(t)
		if n, _ := c.Read(make([]byte, messages)); n != maxStreak/1000+1 {
			t.Errorf("the turn ended after %d messages", n)
		}
	})
}

func TestABusySideLetsTheOtherHaveATurn(t *testing.T) {
	untilEmpty := a.Loop(store(0, 1024, 1000), host("fd_read", fdApp, 0, 1, 8), a.Const(0), a.Equal, a.If(sleep(1), a.Op(0x0c, 1)))
	body := a.Seq(nonblocking, sleep(1), untilEmpty, read(fdNetwork, 1), write(fdApp, 1), a.Const(0))
	virtual(t, bodies{exportStart: body}, func(t *testing.T, c *conn, peer net.Conn) {
		must(peer.Write([]byte{1}))(t)
		if n, _ := c.Write(make([]byte, 1<<20)); n < maxStreak || n > maxStreak+2*window {
			t.Errorf("the turn ended after %d bytes", n)
		}
		must(c.Read(make([]byte, 1)))(t)
	})
}

func TestSmallWritesPayForTheirTime(t *testing.T) {
	eachPlain(t, func(t *testing.T, m *Module, config []byte) {
		client, server := connect(t, m, m, config)
		for range 500 {
			check(t, transfer(client, server, key[:1], key[:1]))
		}
		c := client.(*conn)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.time.earned < maxTime/10 {
			t.Errorf("only %v is left, so an honest module is about to be slowed", time.Duration(c.time.earned))
		}
	})
}

func TestWriteFailsOnceThePeerIsGone(t *testing.T) {
	client, server := connect(t, own(t), nil, nil)
	// What is never read keeps the module from seeing the end of the stream.
	check(t, server.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
	_, _ = server.Write(make([]byte, 1<<20)) // as much as fits
	server.Close()
	var err error
	for err == nil {
		_, err = client.Write(key)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("writes went on into nothing")
	}
}

func listenTCP(address string) (transport.Listener, error) {
	return tcp.Listen(address, tcp.ListenOptions{})
}
