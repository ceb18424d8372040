package inside

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.zx2c4.com/wireguard/conn"
	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun"

	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

// handshakeLimit leaves room for two of WireGuard's retries.
const handshakeLimit = 12 * time.Second

// ThroughDevice tests a tunnel that is down, with a WireGuard inside this process.
// That changes nothing on this machine, but ends any session that has the same key.
func (t Tunnel) ThroughDevice(ctx context.Context, id *wgconf.Identity, bind conn.Bind) []Check {
	if checks := t.checkConfig(); checks != nil {
		return checks
	}
	link := &pipe{mtu: t.MTU, out: make(chan []byte, pipeDepth), in: make(chan []byte, pipeDepth), stop: make(chan tun.Event)}
	wg := device.NewDevice(link, bind, device.NewLogger(device.LogLevelSilent, ""))
	defer wg.Close()
	settings := fmt.Sprintf("private_key=%x\npublic_key=%x\npreshared_key=%x\n", id.Private[:], id.Peer[:], id.Preshared[:])
	settings += "endpoint=127.0.0.1:1\npersistent_keepalive_interval=25\n" // the bind ignores the first; the second starts a handshake
	for _, p := range t.AllowedIPs {
		settings += fmt.Sprintln("allowed_ip=" + p.String())
	}
	if wg.IpcSet(settings) != nil || wg.Up() != nil {
		return Untested(errors.New("wireguard-go does not take this config")) // its own words could quote a key
	}
	for start := time.Now(); !hasSession(wg); time.Sleep(minWait / 20) {
		if ctx.Err() != nil || time.Since(start) > handshakeLimit {
			return Untested(errors.New("a further handshake got no answer"))
		}
	}
	return t.throughPackets(ctx, func(packet []byte) { offer(link.out, packet) }, link.in)
}

func hasSession(wg *device.Device) bool {
	state, err := wg.IpcGet()
	return err == nil && !strings.Contains(state, "last_handshake_time_sec=0\n")
}

const pipeDepth = 64

// A pipe is a TUN device with channels at its other end. It drops what nobody takes.
type pipe struct {
	tun.Device // whose other methods are not called
	mtu        int
	out, in    chan []byte
	stop       chan tun.Event
}

func (p *pipe) MTU() (int, error)        { return p.mtu, nil }
func (*pipe) BatchSize() int             { return 1 }
func (p *pipe) Events() <-chan tun.Event { return p.stop }

func (p *pipe) Read(buffers [][]byte, sizes []int, offset int) (int, error) {
	select {
	case <-p.stop:
		return 0, os.ErrClosed
	case packet := <-p.out:
		sizes[0] = copy(buffers[0][offset:], packet)
		return 1, nil
	}
}

func (p *pipe) Write(buffers [][]byte, offset int) (int, error) {
	for _, buffer := range buffers {
		offer(p.in, bytes.Clone(buffer[offset:]))
	}
	return len(buffers), nil
}

func (p *pipe) Close() error {
	close(p.stop)
	return nil
}

func offer(queue chan<- []byte, packet []byte) {
	select {
	case queue <- packet:
	default:
	}
}
