// Package lwo speaks Mullvad's Lightweight WireGuard Obfuscation, versions 1
// and 2, as client and as server.
//
// LWO masks WireGuard's headers with a public key. That hides the stock
// signature and little else: some bits stay fixed, and data packets keep their
// lengths. Choose it for speed, or for a server that speaks nothing else;
// package veil hides more.
//
// A listener ignores undisguised WireGuard, so a prober who lacks the key
// learns nothing. A client accepts it, as Mullvad's own does. Either way it is
// WireGuard that authenticates.
package lwo

import (
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// V1 returns a candidate that speaks version 1 to a "host:port" address.
func V1(address string, server, client transport.Key) transport.Candidate {
	codec, _ := V1Codecs(server, client)
	return transport.CodecCandidate("lwo1://"+address, address, 0, codec)
}

// V2 returns a candidate that speaks version 2 to a "host:port" address.
func V2(address string, server transport.Key) transport.Candidate {
	codec, _ := V2Codecs(server)
	return transport.CodecCandidate("lwo2://"+address, address, 0, codec)
}

// ListenV1 serves version 1 on a "host:port" address. Replies are masked with
// the client's key, so each flow is a [transport.ClientKeyUser], and drops
// what it is given to send until it has been told that key.
func ListenV1(address string, server transport.Key) (transport.Listener, error) {
	_, codec := V1Codecs(server, transport.Key{})
	return transport.ListenCodec(address, codec)
}

// ListenV2 serves version 2 on a "host:port" address.
func ListenV2(address string, server transport.Key) (transport.Listener, error) {
	_, codec := V2Codecs(server)
	return transport.ListenCodec(address, codec)
}

// handshakeSize returns the size of the handshake message whose first byte is
// kind, or 0 if there is none.
func handshakeSize(kind byte) int {
	switch wire.Kind(kind) {
	case wire.Initiation:
		return wire.InitiationSize
	case wire.Response:
		return wire.ResponseSize
	case wire.Cookie:
		return wire.CookieSize
	}
	return 0
}

// decodeRest finishes a batch of which a kernel has done the first n packets.
// What the kernel stops at goes to other, which returns nil to drop it.
func decodeRest(b *transport.Batch, n int, kernel func([][]byte) int, other func([]byte) []byte) {
	kept := b.Packets[:n]
	rest := b.Packets[n:]
	for len(rest) > 0 {
		if p := other(rest[0]); p != nil {
			kept = append(kept, p)
		}
		rest = rest[1:]
		n = kernel(rest)
		kept = append(kept, rest[:n]...)
		rest = rest[n:]
	}
	b.Packets = kept
}
