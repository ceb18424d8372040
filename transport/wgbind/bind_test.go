package wgbind_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"golang.zx2c4.com/wireguard/conn"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/transport/wgbind"
)

// newClient starts n real servers, and a client with a multiplexer for each.
func newClient(t *testing.T, n int) (client *wgstack.Host, servers []*wgstack.Host) {
	id := wgstack.NewIdentity(100)
	addresses := map[uint16]string{}
	dial := func(_ context.Context, peer netip.AddrPort, hook bypass.Hook) (transport.ObfuscatedTransport, error) {
		return multiplexer.New([]transport.Candidate{transport.UDP(addresses[peer.Port()])},
			multiplexer.Options{ClientKey: id.Key, Bypass: hook, WatchNetwork: true})
	}
	client, err := wgstack.NewHost(id, wgbind.New(dial, wgbind.Options{}), 1420)
	testenv.Check(t, err)
	t.Cleanup(client.Close)
	for i := 1; i <= n; i++ {
		server, address, err := wgstack.NewServer(wgstack.NewIdentity(i), id)
		testenv.Check(t, err)
		t.Cleanup(server.Close)
		servers = append(servers, server)
		addresses[uint16(i)] = address
		testenv.Check(t, client.AddPeer(server.Identity, fmt.Sprint("192.0.2.1:", i)))
	}
	return client, servers
}

func TestSeveralPeers(t *testing.T) {
	client, servers := newClient(t, 3)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, server := range servers {
		testenv.Check(t, client.Echo(ctx, server.Identity, 200_000))
	}
	testenv.Check(t, client.BindUpdate()) // which keeps the keys, so data comes first
	for i, server := range servers {
		testenv.Check(t, client.Echo(ctx, server.Identity, 1000))
		if state, _ := client.IpcGet(); !strings.Contains(state, fmt.Sprintf("endpoint=192.0.2.1:%d\n", i+1)) {
			t.Errorf("peer %d has roamed", i+1)
		}
	}
}

func TestUpAndDownLeaksNothing(t *testing.T) {
	client, servers := newClient(t, 1)
	server := servers[0]
	listener, err := server.Net.ListenUDPAddrPort(netip.AddrPortFrom(server.Addr, 9))
	testenv.Check(t, err)
	defer listener.Close()
	sender, err := client.Net.DialUDPAddrPort(netip.AddrPort{}, netip.AddrPortFrom(server.Addr, 9))
	testenv.Check(t, err)
	defer sender.Close()

	cycle := func() {
		testenv.Check(t, client.Up())
		_, err := sender.Write([]byte{1})
		testenv.Check(t, err)
		testenv.Check(t, listener.SetReadDeadline(time.Now().Add(30*time.Second)))
		_, err = listener.Read(make([]byte, 1))
		testenv.Check(t, err)
		testenv.Check(t, client.Down())
		time.Sleep(25 * time.Millisecond) // the server takes one handshake in 20 ms
	}
	descriptors := func() int {
		entries, _ := os.ReadDir("/dev/fd") // none on Windows
		return len(entries)
	}
	cycle()
	before := descriptors()
	goroutines := goleak.IgnoreCurrent()
	for range 100 {
		cycle()
	}
	goleak.VerifyNone(t, goroutines)
	if after := descriptors(); after > before {
		t.Errorf("%d descriptors, up from %d", after, before)
	}
}

// mirror sends every batch back.
type mirror struct{ transport.Flow }

func (m mirror) Deliver(packets [][]byte) { _ = m.Send(packets) }
func (mirror) Closed()                    {}

func TestContract(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		port := transporttest.NewPort(netip.MustParseAddrPort("192.0.2.9:9"))
		l := port.Listen()
		defer l.Close()
		go func() {
			_ = l.Serve(func(f transport.Flow, first [][]byte) transport.Receiver {
				mirror{f}.Deliver(first)
				return mirror{f}
			})
		}()
		var dials atomic.Int32
		paths := make(chan transport.ObfuscatedTransport, 9)
		b := wgbind.New(func(ctx context.Context, _ netip.AddrPort, hook bypass.Hook) (transport.ObfuscatedTransport, error) {
			if dials.Add(1) == 1 {
				return nil, errors.New("not yet")
			}
			path, err := port.Candidate("").Connect(ctx, hook)
			paths <- path
			return path, err
		}, wgbind.Options{})

		peer, err := b.ParseEndpoint("[2001:db8::1]:51820") // before Open
		testenv.Check(t, err)
		testenv.Check(t, b.Close()) // likewise
		send := func(sizes ...int) error {
			var batch [][]byte
			for _, size := range sizes {
				batch = append(batch, make([]byte, size))
			}
			return b.Send(batch, peer)
		}
		if err := send(32); !errors.Is(err, net.ErrClosed) {
			t.Errorf("Send while closed: %v", err)
		}
		receivers, port2, err := b.Open(1234)
		testenv.Check(t, err)
		if port2 != 1234 {
			t.Errorf("Open returned port %d", port2)
		}
		if _, _, err := b.Open(0); !errors.Is(err, conn.ErrBindAlreadyOpen) {
			t.Errorf("a second Open: %v", err)
		}
		sizes := make([]int, 1)
		sources := make([]conn.Endpoint, 1)
		receive := func() (int, error) { return receivers[0]([][]byte{make([]byte, 1700)}, sizes, sources) }
		expect := func(size int) {
			t.Helper()
			n, err := receive()
			for n == 0 && err == nil {
				n, err = receive()
			}
			testenv.Check(t, err)
			if sizes[0] != size || sources[0].DstToString() != "[2001:db8::1]:51820" {
				t.Fatalf("got %d bytes from %s, want %d", sizes[0], sources[0].DstToString(), size)
			}
		}

		testenv.Check(t, send(40)) // lost with the first dial
		synctest.Wait()
		testenv.Check(t, send(41, 1701, 42)) // wait for the second; one is too large for the buffer
		expect(41)
		expect(42)

		(<-paths).Close() // a broken transport neither deafens the device nor stays
		synctest.Wait()
		testenv.Check(t, send(43))
		expect(43)

		testenv.Check(t, send(44)) // and nobody receives it, which must not hold Close up
		synctest.Wait()
		testenv.Check(t, b.Close())
		if _, err := receive(); !errors.Is(err, net.ErrClosed) || dials.Load() != 3 {
			t.Errorf("after %d dials and Close, receive gave %v", dials.Load(), err)
		}
	})
}
