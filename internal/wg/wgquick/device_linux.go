package wgquick

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"time"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/host/wgdevice"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

// Counters are WireGuard's own for a peer, so they count only what is authentic.
type Counters struct {
	Received  int64
	Handshake time.Time
}

// Hold reads the counters. If a reload or roaming has pointed WireGuard past the
// sidecar, it puts the settings back, and says so.
func (t *Tunnel) Hold(c wgconf.Changes) (counters Counters, repaired bool, err error) {
	device, err := wgdevice.Read(t.name)
	if errors.Is(err, fs.ErrNotExist) || (err != nil && !t.exists()) {
		return counters, false, fmt.Errorf("the interface %s is %w", t.name, ErrGone)
	} else if err != nil {
		return counters, false, err
	}
	port := int(c.ListenPort)
	mark := int(c.FwMark)
	repair := wgtypes.Config{ListenPort: &port, FirewallMark: &mark}
	for _, p := range device.Peers {
		if p.PublicKey != wgtypes.Key(c.Peer) {
			continue
		}
		counters = Counters{p.ReceiveBytes, p.LastHandshakeTime}
		if sidecar := net.UDPAddrFromAddrPort(c.Endpoint); p.Endpoint.String() != sidecar.String() {
			repair.Peers = []wgtypes.PeerConfig{{PublicKey: p.PublicKey, UpdateOnly: true, Endpoint: sidecar}}
		}
	}
	if repair.Peers == nil && device.ListenPort == port && device.FirewallMark == mark {
		return counters, false, nil
	}
	return counters, true, wgdevice.Configure(t.name, repair)
}

// ErrGone says that another program has removed the interface.
var ErrGone = errors.New("gone")

// FreeMark returns a mark that no interface, rule or table has.
func FreeMark() (uint32, error) {
	var taken []uint32
	links, _ := net.Interfaces() // rules and tables say most of it
	for _, link := range links {
		if device, err := wgdevice.Read(link.Name); err == nil {
			taken = append(taken, uint32(device.FirewallMark))
		}
	}
	return route.FreeMark(taken)
}

func onLoopback(p wgtypes.Peer) bool { return p.Endpoint != nil && p.Endpoint.IP.IsLoopback() }
