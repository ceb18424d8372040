// Package transport defines how WireGuard's packets are carried.
//
// A transport ([ObfuscatedTransport]) is a live path to one remote. Plain
// WireGuard packets go in and come out; what crosses the network is its own
// business. A [Candidate] is a transport that can be dialled, and gets its
// socket from a [Dialer]. A [Listener] is the server's end, and has a [Flow]
// for each client.
//
// A disguise over UDP is only a [Codec]: [CodecCandidate] and [ListenCodec] do
// the I/O. A [LocalSocketRunner] puts a transport behind a loopback port, for a
// WireGuard that runs outside the process. Package transporttest checks a
// transport against the rules given here.
//
// # Words
//
// A packet is WireGuard's, and a datagram is what crosses the network in its
// place. The client dials, and the server's end listens, usually in a relay.
// Control messages are those that a multiplexer and a relay exchange when they
// share a [Secret]. They have the shape of WireGuard's data, so a transport
// carries them as it does any packet.
//
// # Batches
//
// Packets travel in batches of type [][]byte, one in each element.
// A batch is lent for the length of a call. The callee may overwrite the bytes
// and the elements, up to their lengths, and keeps nothing. So a packet can be
// read, transformed and written without a copy.
//
// # Optional methods
//
// The interfaces never gain a method. What only some transports need is an
// interface of its own, which the caller looks for:
//
//   - on an [ObfuscatedTransport]: [DropCounter]
//   - on a [Listener]: [RejectCounter], [SecretUser]
//   - on a [Flow]: [ClientKeyUser]
//   - on a [Codec]: [io.Closer], and at the server's end [ClientKeyUser], [Handshaker]
//
// A wrapper hides them unless it passes them on.
package transport
