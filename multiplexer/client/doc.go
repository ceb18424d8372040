// Package client connects a WireGuard tunnel to a wgmux relay, given the relay's
// link. It is the only package of wgmux that most apps need.
//
// A link is the wgmux:// line that "wgmux init" prints on the server. It lists
// the relay's disguises, and holds a secret, so store it as you would a key.
// Your user pastes it, [ParseLink] reads it, and [New] makes a [Client] of it
// and of the user's public key. The private key stays with WireGuard.
//
// Then attach WireGuard, in one of two ways:
//
//   - wireguard-go in this process takes [Client.Bind] in place of its UDP socket.
//   - Any other WireGuard sends to the loopback port of [Client.Listen].
//
// Either way, give the tunnel's interface the MTU of [Client.MTU].
//
// Nothing is sent until WireGuard sends. The client then races the disguises,
// keeps the one that carries the tunnel, and moves the running session when that
// one is cut. A failure of the network is never an error: the client goes on
// trying, and [Client.Status] says how each disguise has fared. If the link has a
// secret and names trusted keys, the client also takes the new disguises that
// the relay offers.
//
// If the tunnel takes all traffic, the client's own sockets must stay outside
// it. On Linux, a Bind follows the device's fwmark. Otherwise set
// [Options.Bypass].
//
// This package links every disguise. The build tag "small" leaves out QUIC and
// WebAssembly. To pick disguises one by one, use package multiplexer.
package client
