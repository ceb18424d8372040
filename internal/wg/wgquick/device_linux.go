package wgquick

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"time"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"github.com/wgmux/wgmux/internal/host/wgdevice"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// ErrGone says that another program has removed the interface.
var ErrGone = errors.New("gone")

// Counters are WireGuard's own for a peer, so they count only what is authentic.
type Counters struct {
	Received  int64
	Handshake time.Time
}

// A State is what WireGuard says of the interface.
type State struct {
	PublicKey transport.Key              // zero if it has no private key
	Counters  map[transport.Key]Counters // of the peers that have a sidecar
	// Direct has the other peers, each with its endpoint or the zero value.
	Direct map[transport.Key]netip.AddrPort

	device *wgtypes.Device
}

// Read returns the interface's state.
func (t *Tunnel) Read(c wgconf.Changes) (State, error) {
	device, err := wgdevice.Read(t.name)
	if errors.Is(err, fs.ErrNotExist) || (err != nil && !t.exists()) {
		return State{}, fmt.Errorf("the interface %s is %w", t.name, ErrGone)
	} else if err != nil {
		return State{}, err
	}
	s := State{Counters: map[transport.Key]Counters{}, Direct: map[transport.Key]netip.AddrPort{}, device: device}
	if hasKey(device) {
		s.PublicKey = transport.Key(device.PublicKey)
	}
	for _, p := range device.Peers {
		key := transport.Key(p.PublicKey)
		if _, ok := c.Sidecars[key]; ok {
			s.Counters[key] = Counters{p.ReceiveBytes, p.LastHandshakeTime}
		} else {
			s.Direct[key] = endpointOf(p)
		}
	}
	return s, nil
}

// Hold puts the settings back if a reload or roaming has pointed WireGuard past
// a sidecar, and reports whether it had to.
func (t *Tunnel) Hold(s State, c wgconf.Changes) (repaired bool, err error) {
	var repair wgtypes.Config
	if s.device.ListenPort != int(c.ListenPort) {
		repair.ListenPort = new(int(c.ListenPort))
	}
	if s.device.FirewallMark != int(c.FwMark) {
		repair.FirewallMark = new(int(c.FwMark))
	}
	for _, p := range s.device.Peers {
		sidecar, ok := c.Sidecars[transport.Key(p.PublicKey)]
		if !ok || endpointOf(p) == sidecar {
			continue
		}
		peer := wgtypes.PeerConfig{PublicKey: p.PublicKey, UpdateOnly: true, Endpoint: net.UDPAddrFromAddrPort(sidecar)}
		if p.PersistentKeepaliveInterval == 0 {
			peer.PersistentKeepaliveInterval = new(time.Duration(c.Keepalive) * time.Second)
		}
		repair.Peers = append(repair.Peers, peer)
	}
	if repair.Peers == nil && repair.ListenPort == nil && repair.FirewallMark == nil {
		return false, nil
	}
	return true, wgdevice.Configure(t.name, repair)
}

// hasKey goes by the private one, since wgctrl derives a public key even from zeros.
func hasKey(device *wgtypes.Device) bool { return device.PrivateKey != wgtypes.Key{} }

func endpointOf(p wgtypes.Peer) netip.AddrPort {
	endpoint := p.Endpoint.AddrPort()
	return netip.AddrPortFrom(endpoint.Addr().Unmap(), endpoint.Port())
}

func onLoopback(p wgtypes.Peer) bool { return endpointOf(p).Addr().IsLoopback() }
