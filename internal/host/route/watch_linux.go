package route

import (
	"context"
	"errors"

	"github.com/jsimonetti/rtnetlink/v2"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// A Watcher hears of changes to links, addresses, routes and routing rules.
type Watcher struct {
	events  *netlink.Conn
	queries kernel
	known   facts
}

// NewWatcher starts to collect changes. The caller must call [Watcher.Run].
func NewWatcher() (*Watcher, error) {
	const groups = unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR |
		unix.RTMGRP_IPV4_ROUTE | unix.RTMGRP_IPV6_ROUTE | unix.RTMGRP_IPV4_RULE | 1<<(unix.RTNLGRP_IPV6_RULE-1)
	events, err := netlink.Dial(unix.NETLINK_ROUTE, &netlink.Config{Groups: groups})
	if err != nil {
		return nil, err
	}
	queries, err := dialKernel()
	if err != nil {
		events.Close()
		return nil, err
	}
	w := &Watcher{events: events, queries: queries}
	w.loadKnown()
	return w, nil
}

// Run calls changed for each change, until it fails or ctx ends. It then closes
// the Watcher.
func (w *Watcher) Run(ctx context.Context, changed func()) error {
	defer w.queries.conn.Close()
	defer w.events.Close()
	stop := context.AfterFunc(ctx, func() { w.events.Close() })
	defer stop()
	for {
		messages, err := w.events.Receive()
		if errors.Is(err, unix.ENOBUFS) { // events were lost
			w.discard()
			w.loadKnown()
			changed()
		} else if err != nil {
			return err
		}
		for _, m := range messages {
			if news := w.known.update(m); news {
				changed()
			}
		}
	}
}

// discard drops queued events, which are older than what learn will find.
func (w *Watcher) discard() {
	raw, err := w.events.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for err == nil {
			_, _, err = unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_DONTWAIT)
		}
	})
}

// loadKnown notes the links and addresses that exist. If it fails, the only cost
// is that a refresh of each is taken for a change, once.
func (w *Watcher) loadKnown() {
	links, _ := w.queries.execute(unix.RTM_GETLINK, netlink.Dump, &rtnetlink.LinkMessage{})
	addresses, _ := w.queries.execute(unix.RTM_GETADDR, netlink.Dump, &rtnetlink.AddressMessage{})
	w.known = facts{}
	for _, m := range append(links, addresses...) {
		w.known.update(m)
	}
}
