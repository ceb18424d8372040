// Package firewall tells a kill switch which remotes a tunnel needs.
//
// A [Hook] receives the whole set of allowed endpoints each time it changes.
// An app that keeps a host route for each remote uses the same hook.
package firewall

import "net/netip"

// A Protocol is an IP protocol. The zero value is UDP.
type Protocol uint8

// The protocols that transports use.
const (
	UDP Protocol = iota
	TCP
)

// String returns "udp" or "tcp", as package net names them.
func (p Protocol) String() string {
	if p == TCP {
		return "tcp"
	}
	return "udp"
}

// An Endpoint is a remote address, port and protocol.
type Endpoint struct {
	Addr     netip.AddrPort
	Protocol Protocol
}

// String returns a form such as "192.0.2.1:443/tcp".
func (e Endpoint) String() string { return e.Addr.String() + "/" + e.Protocol.String() }

// A Hook replaces the set of allowed endpoints, and returns once the new set
// is in force. It is called before an endpoint is dialled, and again after
// that endpoint's sockets are closed. If it fails, nothing is dialled, and it
// is called again later. Calls never overlap, and the Hook may keep the slice.
// The nil Hook does nothing.
type Hook func(allowed []Endpoint) error
