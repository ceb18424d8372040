package route

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mdlayher/netlink"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

func TestKernelEvents(t *testing.T) {
	lab := netlab.New(t, netlab.Options{})
	var watcher *Watcher
	var err error
	lab.Client.Do(func() { watcher, err = NewWatcher() })
	if err != nil {
		t.Fatal(err)
	}
	// Nobody reads yet, so this overflows the socket.
	var flood strings.Builder
	for i := range 4000 {
		fmt.Fprintf(&flood, "route add 10.1.%d.%d dev up0\n", i/256, i%256)
	}
	lab.Client.IP("%s", &flood)

	var pokes atomic.Int64
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- watcher.Run(ctx, func() { pokes.Add(1) }) }()
	defer func() { cancel(); <-done }()
	expect := func(what string) {
		t.Helper()
		netlab.WaitFor(t, what, func() bool { return pokes.Swap(0) > 0 })
		for time.Sleep(100 * time.Millisecond); pokes.Swap(0) > 0; {
			time.Sleep(100 * time.Millisecond)
		}
	}
	expect("the overflow")

	lab.Client.IP("addr change 2001:db8:c0::2/64 dev up0 nodad preferred_lft forever\n" +
		"addr change 192.0.2.2/30 dev up0 valid_lft 900 preferred_lft 900\nlink set up0 alias uplink\nlink set up0 promisc on")
	time.Sleep(100 * time.Millisecond)
	if pokes.Load() > 0 {
		t.Error("noise was taken for a change")
	}
	for _, change := range []string{
		"addr add 10.2.0.1/32 dev up0", "addr del 10.2.0.1/32 dev up0", "addr add fd02::1/128 dev up0 noprefixroute",
		"route add fd03::/64 dev up0", "route del 10.1.0.0", "rule add fwmark 1 table 1", "link set up0 mtu 1400",
	} {
		lab.Client.IP("%s", change)
		expect(change)
	}
	lab.Middle.IP("link set up0 down")
	expect("the loss of carrier")
}

func FuzzNews(f *testing.F) {
	f.Add(uint16(16), make([]byte, 24))
	f.Add(uint16(20), make([]byte, 16))
	f.Fuzz(func(t *testing.T, kind uint16, data []byte) {
		known := facts{}
		m := netlink.Message{Header: netlink.Header{Type: netlink.HeaderType(kind)}, Data: data}
		known.update(m)
		if len(known) > 0 && known.update(m) {
			t.Error("the same fact was news twice")
		}
	})
}
