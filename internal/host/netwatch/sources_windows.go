package netwatch

import (
	"context"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/wgmux/wgmux/internal/host/uplink"
)

// A process can make only so many callbacks, and never frees one. So all watchers share one.
var (
	watchers sync.Map // its keys are *func()
	callback = sync.OnceValue(func() uintptr { return windows.NewCallback(notified) })
)

// notified tells every watcher. They would all have heard the same.
func notified(_, _, _ uintptr) uintptr {
	for poke := range watchers.Range {
		(*poke.(*func()))()
	}
	return 0
}

func openSources() ([]source, error) {
	return []source{differences(watchAdapters, uplink.Adapters), watchClock}, nil
}

func watchAdapters(ctx context.Context, poke func()) error {
	watchers.Store(&poke, nil)
	defer watchers.Delete(&poke)
	for _, subscribe := range []func(uint16, uintptr, unsafe.Pointer, bool, *windows.Handle) error{
		windows.NotifyIpInterfaceChange, windows.NotifyUnicastIpAddressChange, windows.NotifyRouteChange2,
	} {
		var subscription windows.Handle
		if err := subscribe(windows.AF_UNSPEC, callback(), nil, false, &subscription); err != nil {
			return fmt.Errorf("ask for notifications: %w", err)
		}
		defer func() { _ = windows.CancelMibChangeNotify2(subscription) }()
	}
	<-ctx.Done()
	return nil
}
