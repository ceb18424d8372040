package tunnel

import (
	"context"
	"fmt"

	"golang.zx2c4.com/wireguard/conn"
	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun"

	"github.com/wgmux/wgmux/internal/edition"
	"github.com/wgmux/wgmux/internal/host/sdnotify"
	"github.com/wgmux/wgmux/internal/wg/throttle"
)

func serveDevice(ctx context.Context, in *instance) error {
	mtu := in.only().client.MTU()
	link, err := tun.CreateTUN(in.host.tunnel, mtu)
	if err != nil {
		return fmt.Errorf("creating interface %q (that needs root, and an unused name): %w", in.host.tunnel, err)
	}
	name, err := link.Name() // macOS picks it
	if err == nil {
		in.lookUpEarly(ctx)
		err = in.host.open(ctx)
	}
	if err != nil {
		link.Close()
		return err
	}
	in.host.followNAT64(ctx)
	var bind conn.Bind = hostBind{in.only().client.Bind(), in.host}
	if edition.Small {
		link, bind = throttle.Wrap(link, bind)
	}
	wg := device.NewDevice(link, bind, &device.Logger{
		Verbosef: device.DiscardLogf,
		Errorf:   func(format string, args ...any) { in.log.Error("wireguard: " + fmt.Sprintf(format, args...)) },
	})
	defer wg.Close()
	in.host.ownMTU(name, min(leastIPv6, mtu), mtu)

	uapi, err := listenUAPI(name)
	if err != nil {
		return fmt.Errorf("listening for wg(8): %w", err)
	}
	defer uapi.Close()
	failed := make(chan error, 1)
	go func() {
		for {
			request, err := uapi.Accept()
			if err != nil {
				failed <- fmt.Errorf("listening for wg(8): %w", err)
				return
			}
			go wg.IpcHandle(request)
		}
	}()
	in.log.Info("set the interface up with wg(8)", "interface", name, "mtu", mtu)
	sdnotify.Ready("serving " + name)
	defer sdnotify.Stopping()
	select {
	case <-ctx.Done():
	case <-wg.Wait(): // the interface was deleted, as wg-quick down does
		if in.host.killSwitch { // any program may have done that, so it is no request to stop
			err = fmt.Errorf("the interface %s is gone", name)
		}
	case err = <-failed:
	}
	return err
}

// A hostBind tells the host of the mark that wg(8) sets.
type hostBind struct {
	conn.Bind
	host *host
}

func (b hostBind) SetMark(mark uint32) error {
	if b.host.fixedMark != 0 {
		return nil // the kill switch lets only that one out
	}
	b.host.setMark(mark)
	return b.Bind.SetMark(mark)
}
