package tunnel

import (
	"context"
	"net"

	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/host/garbage"
	"github.com/wgmux/wgmux/internal/host/procs"
	"github.com/wgmux/wgmux/internal/host/sdnotify"
)

func serveSidecar(ctx context.Context, in *instance) error {
	trial, err := net.ListenPacket("udp", in.listen)
	if err != nil {
		return daemon.ListenError(err)
	}
	trial.Close()
	in.lookUpEarly(ctx)
	if err := in.host.open(ctx); err != nil {
		return err
	}
	in.host.followNAT64(ctx)
	runner, err := in.only().client.Listen(in.listen)
	if err != nil {
		return daemon.ListenError(err)
	}
	defer runner.Close()
	if !runner.Addr().Addr().IsLoopback() {
		in.log.Warn("--listen is not a loopback address: bare WireGuard will cross that network")
	}
	in.log.Info("point WireGuard here", "endpoint", runner.Addr(), "mtu", in.only().client.MTU())
	in.adviseApp(runner.Addr())
	sdnotify.Ready("listening on " + runner.Addr().String())
	defer sdnotify.Stopping()
	defer procs.Follow()()
	defer garbage.Follow()()
	defer context.AfterFunc(ctx, func() { runner.Close() })()
	return runner.Run()
}
