package nftables

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

const mark = 0xca6c

// TestMain doubles as a process that holds a kill switch until it is killed.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "hold" {
		os.Exit(m.Run())
	}
	_, err := RestoreMark(mark)
	if err == nil {
		_, err = Open(Options{Tunnel: os.Args[2], Mark: mark})
	}
	fmt.Println("opened:", err)
	time.Sleep(5 * time.Minute)
}

func udp(addr string, port uint16) firewall.Endpoint {
	return firewall.Endpoint{Addr: netip.AddrPortFrom(netip.MustParseAddr(addr), port)}
}

func tcp(addr string, port uint16) firewall.Endpoint {
	return firewall.Endpoint{Addr: udp(addr, port).Addr, Protocol: firewall.TCP}
}

type rig struct {
	*netlab.Lab
	t    testing.TB
	wire *netlab.Recorder
}

func newRig(t *testing.T) rig {
	t.Parallel()
	lab := netlab.New(t, netlab.Options{})
	r := rig{lab, t, lab.Record()}
	r.reach(netlab.Server4, netlab.Server6) // so that no packet waits for a neighbour
	r.wire.Take()
	return r
}

func (r rig) reach(addrs ...string) {
	r.t.Helper()
	for _, addr := range addrs {
		if _, ok := r.Client.FirstPing(addr, time.Minute); !ok {
			r.t.Fatalf("no reply from %s", addr)
		}
	}
}

func (r rig) open(o Options) (k *KillSwitch) {
	r.t.Helper()
	o.Tunnel = r.Client.Tunnel
	o.Mark = mark
	var err error
	r.Client.Do(func() { k, err = Open(o) })
	testenv.Check(r.t, err)
	r.t.Cleanup(func() { k.Close() })
	return k
}

func (r rig) dial(from int, to firewall.Endpoint, mark uint32, timeout time.Duration) (conn net.Conn, err error) {
	d := net.Dialer{Timeout: timeout, Control: func(network, _ string, c syscall.RawConn) error { return bypass.Mark(mark)(network, c) }}
	if from != 0 {
		d.LocalAddr = &net.UDPAddr{Port: from}
	}
	r.Client.Do(func() { conn, err = d.Dial(to.Protocol.String(), to.Addr.String()) })
	return conn, err
}

// A probe is one packet, and whether it should get out.
type probe struct {
	to     firewall.Endpoint
	mark   uint32
	from   int
	leaves bool
}

func (r rig) expect(probes ...probe) {
	r.t.Helper()
	for _, p := range probes {
		r.wire.Take()
		send := func() bool {
			if conn, err := r.dial(p.from, p.to, p.mark, 50*time.Millisecond); err == nil {
				_, _ = conn.Write([]byte("probe"))
				conn.Close()
			}
			seen := r.wire.Take()
			to := p.to
			to.Addr = netip.AddrPortFrom(to.Addr.Addr().WithZone(""), to.Addr.Port())
			return len(netlab.Leaks(seen, to)) < len(netlab.Leaks(seen))
		}
		if p.leaves {
			netlab.WaitFor(r.t, fmt.Sprintf("%+v to leave", p), send)
		} else if send() {
			r.t.Errorf("leaked %+v", p)
		}
	}
}

// flood sends unmarked packets of both families, until stop or the test's end.
func (r rig) flood() (stop func()) {
	var conn *net.UDPConn
	var err error
	r.Client.Do(func() { conn, err = net.ListenUDP("udp", nil) })
	testenv.Check(r.t, err)
	done := make(chan struct{})
	var sender sync.WaitGroup
	sender.Go(func() {
		for range 500_000 {
			for _, addr := range []string{netlab.Server4, netlab.Server6} {
				_, _ = conn.WriteToUDPAddrPort([]byte("leak"), udp(addr, 9).Addr)
			}
			select {
			case <-done:
				return
			case <-time.After(200 * time.Microsecond):
			}
		}
	})
	stop = sync.OnceFunc(func() { close(done); sender.Wait(); conn.Close() })
	r.t.Cleanup(stop)
	return stop
}

func (r rig) noLeaks(allowed ...firewall.Endpoint) {
	r.t.Helper()
	if leaks := netlab.Leaks(r.wire.Take(), allowed...); len(leaks) > 0 {
		r.t.Errorf("%d packets leaked, first %v", len(leaks), leaks[0])
	}
}

func (r rig) remove(tunnel string) (removed []string, err error) {
	r.Client.Do(func() { removed, err = Remove(tunnel) })
	slices.Sort(removed)
	return removed, err
}
