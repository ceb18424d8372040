package netwatch

import (
	"context"
	"errors"
	"math"
	"os"
	"time"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

func openSources() ([]source, error) {
	const groups = unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR |
		unix.RTMGRP_IPV4_ROUTE | unix.RTMGRP_IPV6_ROUTE | unix.RTMGRP_IPV4_RULE | 1<<(unix.RTNLGRP_IPV6_RULE-1)
	events, err := netlink.Dial(unix.NETLINK_ROUTE, &netlink.Config{Groups: groups})
	if err != nil {
		return nil, err
	}
	queries, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		events.Close()
		return nil, err
	}
	w := &routeWatcher{events: events, queries: queries}
	w.learn()
	return []source{w.run, watchSleep}, nil
}

type routeWatcher struct {
	events, queries *netlink.Conn
	known           facts
}

func (w *routeWatcher) run(ctx context.Context, poke func()) error {
	defer w.queries.Close()
	defer w.events.Close()
	defer context.AfterFunc(ctx, func() { w.events.Close() })()
	for {
		messages, err := w.events.Receive()
		if errors.Is(err, unix.ENOBUFS) { // events were lost
			w.discard()
			w.learn()
			poke()
		} else if err != nil {
			return err
		}
		for _, m := range messages {
			if w.known.news(m) {
				poke()
			}
		}
	}
}

// discard drops queued events, which are older than what learn will find.
func (w *routeWatcher) discard() {
	if raw, err := w.events.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			for err == nil {
				_, _, err = unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_DONTWAIT)
			}
		})
	}
}

// learn notes the links and addresses that exist. If it fails, the only cost
// is that a refresh of each is taken for a change, once.
func (w *routeWatcher) learn() {
	w.known = facts{}
	for _, kind := range []netlink.HeaderType{unix.RTM_GETLINK, unix.RTM_GETADDR} {
		messages, _ := w.queries.Execute(netlink.Message{
			Header: netlink.Header{Type: kind, Flags: netlink.Request | netlink.Dump},
			Data:   make([]byte, 4), // any family
		})
		for _, m := range messages {
			w.known.news(m)
		}
	}
}

// watchSleep waits on a timer that never fires. The kernel cancels it when the
// wall clock jumps against the monotonic one: on waking, or when it is set.
func watchSleep(ctx context.Context, poke func()) error {
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("timerfd_create", err)
	}
	timer := os.NewFile(uintptr(fd), "timerfd")
	defer timer.Close()
	never, err := unix.TimeToTimespec(time.Now().AddDate(100, 0, 0))
	if err != nil { // time_t has 32 bits
		never = unix.Timespec{Sec: math.MaxInt32}
	}
	if err := unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME|unix.TFD_TIMER_CANCEL_ON_SET, &unix.ItimerSpec{Value: never}, nil); err != nil {
		return os.NewSyscallError("timerfd_settime", err)
	}
	defer context.AfterFunc(ctx, func() { timer.Close() })()
	for {
		// The timer stays registered for the next jump.
		if _, err := timer.Read(make([]byte, 8)); err != nil && !errors.Is(err, unix.ECANCELED) {
			return err
		}
		poke()
	}
}
