// Package transport defines how WireGuard's datagrams are carried.
//
// A transport ([ObfuscatedTransport]) is a live path to one remote. Plain
// WireGuard datagrams go in and come out; what crosses the network is its own
// business. A [Candidate] is a transport that can be dialled, and gets its
// socket from a [Dialer]. A [Listener] is the server's end, and has a [Flow]
// for each client.
//
// A disguise over UDP is only a [Codec]: [CodecCandidate] and [ListenCodec] do
// the I/O. A [LocalSocketRunner] puts a transport behind a loopback port, for a
// WireGuard that runs outside the process.
//
// # Batches
//
// Packets travel in batches of type [][]byte, one datagram in each element.
// A batch is lent for the length of a call. The callee may overwrite the bytes
// and the elements, up to their lengths, and keeps nothing. So a packet can be
// read, transformed and written without a copy.
package transport
