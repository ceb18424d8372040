package transport

import (
	"net/netip"
	"syscall"
)

// A Listener is the server's end of a transport.
type Listener interface {
	// Serve offers each new client to accept, until the listener breaks or is
	// closed. It then closes every flow, and returns the reason, which after
	// Close matches [net.ErrClosed]. Serve is called once.
	Serve(accept Acceptor) error

	// Addr returns the address that the listener is bound to.
	Addr() netip.AddrPort

	// Close ends Serve without waiting for any client. It may be called again.
	Close() error
}

// An Acceptor consumes the first batch of a flow, and returns where the rest
// should go. If it returns nil, it keeps nothing: the flow's next batch is
// offered again, and the listener must limit such flows in number and time.
// The batch is lent, and is not delivered again. An Acceptor may call the
// flow's methods, and may run concurrently for different flows.
type Acceptor func(flow Flow, first [][]byte) Receiver

// A Flow is the way back to one client. Its methods may run concurrently, and
// never wait for a [Receiver] or call one.
type Flow interface {
	// Send follows the rules of [ObfuscatedTransport.Send].
	Send(packets [][]byte) error
	// RemoteAddr returns the client's address, for logs, or the zero value if
	// it has none.
	RemoteAddr() netip.AddrPort
	// Close forgets the client. It may be called again.
	Close() error
}

// A Receiver takes what an accepted flow brings.
type Receiver interface {
	// Deliver is lent each batch. Calls for one flow never overlap.
	Deliver(packets [][]byte)
	// Closed reports that the flow has ended, once, and perhaps during a
	// Deliver. It may be left out when the cause was [Flow.Close].
	Closed()
}

// A SecretUser is a [Listener] that admits clients by a secret. SetSecrets
// replaces those that it was opened with, and ends the flows that came in by
// any other. It may run concurrently with other methods.
type SecretUser interface {
	SetSecrets([]Secret)
}

// A RejectCounter is a [Listener] that counts what it turned away itself:
// strangers' datagrams that do not decode, or requests for a tunnel with a
// wrong path or token. Rejected returns the total so far, and may run
// concurrently with other methods.
type RejectCounter interface {
	Rejected() uint64
}

// A SocketOwner is a [Listener] that lends its sockets, so that an option such
// as a firewall mark can be set on them before Serve. All of wgmux's are.
type SocketOwner interface {
	Sockets() []syscall.Conn
}

// A ClientKeyUser is a [Flow] or a server's [Codec] that needs the client's
// public key. A relay calls SetClientKey as soon as it knows the key, perhaps
// many times, and concurrently with other methods.
type ClientKeyUser interface {
	SetClientKey(Key)
}
