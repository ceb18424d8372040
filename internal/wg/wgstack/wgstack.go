// Package wgstack runs real wireguard-go devices inside the process, on a
// userspace network stack, which needs no privilege. A [Stack] is the client of
// "wgmux socks", and a [Host] is either end for the demo and tests.
package wgstack

import (
	"context"
	"crypto/ecdh"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"

	"golang.zx2c4.com/wireguard/conn"
	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun/netstack"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/wgbind"
)

// An Identity is a key pair, and an address inside the tunnel.
type Identity struct {
	private []byte
	Key     transport.Key
	Addr    netip.Addr
}

// NewIdentity returns new keys, with the nth address of 10.99.0.0/16.
func NewIdentity(n int) Identity {
	private, _ := ecdh.X25519().GenerateKey(rand.Reader) // crypto/rand never fails
	return Identity{private.Bytes(), transport.Key(private.PublicKey().Bytes()), netip.AddrFrom4([4]byte{10, 99, byte(n >> 8), byte(n)})}
}

// A Host is a device, and the network stack that uses it.
type Host struct {
	*device.Device
	Identity
	Net  *netstack.Net
	echo net.Listener
}

// NewHost starts a device without peers.
func NewHost(id Identity, bind conn.Bind, mtu int) (*Host, error) {
	tun, stack, err := netstack.CreateNetTUN([]netip.Addr{id.Addr}, nil, mtu)
	if err != nil {
		return nil, err
	}
	h := &Host{device.NewDevice(tun, bind, device.NewLogger(device.LogLevelSilent, "")), id, stack, nil}
	if err = h.IpcSet(fmt.Sprintf("private_key=%x\n", id.private)); err == nil {
		err = h.Up()
	}
	if err != nil {
		h.Close()
		return nil, err
	}
	return h, nil
}

// AddPeer adds a peer. The endpoint may be empty.
func (h *Host) AddPeer(peer Identity, endpoint string) error {
	config := fmt.Sprintf("public_key=%x\nallowed_ip=%s/32\n", peer.Key[:], peer.Addr)
	if endpoint != "" {
		config += "endpoint=" + endpoint + "\n"
	}
	return h.IpcSet(config)
}

// NewServer starts a device on a loopback port, which it returns, with an echo
// service for [Host.Echo].
func NewServer(id Identity, clients ...Identity) (*Host, string, error) {
	bind := new(loopbackBind)
	h, err := NewHost(id, bind, 1420)
	if err != nil {
		return nil, "", err
	}
	err = h.serveEcho()
	for _, client := range clients {
		if err == nil {
			err = h.AddPeer(client, "")
		}
	}
	if err != nil {
		h.Close()
		return nil, "", err
	}
	return h, bind.Addr(), nil
}

// NewClient starts a device that reaches server over t, and closes t with itself.
func NewClient(id, server Identity, t transport.ObfuscatedTransport, mtu int) (*Host, error) {
	once := make(chan transport.ObfuscatedTransport, 1)
	once <- t
	h, err := NewHost(id, wgbind.New(func(context.Context, netip.AddrPort, bypass.Hook) (transport.ObfuscatedTransport, error) {
		select {
		case t := <-once:
			return t, nil
		default:
			return nil, net.ErrClosed
		}
	}, wgbind.Options{}), mtu)
	if err != nil {
		return nil, err
	}
	if err := h.AddPeer(server, "192.0.2.1:51820"); err != nil { // a name for the peer; never dialled
		h.Close()
		return nil, err
	}
	return h, nil
}
