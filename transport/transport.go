package transport

import "github.com/wgmux/wgmux/firewall"

// An ObfuscatedTransport is a live path that carries WireGuard's packets.
// Like UDP it may lose, reorder or repeat them. All methods may run
// concurrently, and Send may run concurrently with itself.
type ObfuscatedTransport interface {
	// Send sends a batch of any length, and may overwrite it. It never waits
	// for a stalled peer: it drops and counts, as a router would. Success
	// says nothing about arrival. An error means that the path is broken for
	// good; after Close it matches [net.ErrClosed].
	Send(packets [][]byte) error

	// Receive calls deliver with each batch that arrives, until the path
	// breaks or is closed, and returns the reason. After Close that matches
	// [net.ErrClosed]. Receive is called once. Calls of deliver never
	// overlap, end before Receive does, and may call Send. What they get is
	// not authenticated, and need not be WireGuard.
	Receive(deliver func(packets [][]byte)) error

	// Endpoint returns the remote that the path leads to: [Dialer.Endpoint].
	Endpoint() firewall.Endpoint

	// Overhead returns the most that a full-size data packet grows by, beyond
	// an outer IP and UDP header. For a transport that can split packets, it
	// is what avoids splitting.
	Overhead() int

	// Close closes the socket and ends Receive, without waiting for the peer
	// or for deliver. It may be called again.
	Close() error
}

// A DropCounter is a transport that counts the packets which Send discarded.
// Dropped returns the total so far. It may run concurrently with other methods
// and after Close, and must not wait.
type DropCounter interface {
	Dropped() uint64
}
