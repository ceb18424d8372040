// Package ss carries WireGuard in Shadowsocks AEAD datagrams, as client and as
// server. It works with other implementations in either role.
//
// Every datagram looks random, but is longer than WireGuard's by a constant,
// so the lengths of handshakes still show. Shadowsocks has no defence of its
// own against replayed or reflected datagrams; WireGuard's applies. The "2022"
// ciphers are a different protocol, and are not supported.
package ss

import (
	"cmp"
	"fmt"

	"github.com/wgmux/wgmux/transport"
)

const defaultTarget = "127.0.0.1:51820"

// Options are what both ends agree on.
type Options struct {
	// Method is aes-128-gcm, aes-256-gcm or chacha20-ietf-poly1305.
	Method string
	// Password should be long and random: one captured datagram lets an
	// observer test guesses quickly.
	Password string
	// Target is the "host:port" of WireGuard as the server sees it. The default
	// is 127.0.0.1:51820. A listener ignores the target that a client names.
	Target string
}

// Candidate returns a candidate that speaks Shadowsocks to a "host:port" address.
func Candidate(address string, o Options) (transport.Candidate, error) {
	s, err := o.parse()
	if err != nil {
		return transport.Candidate{}, err
	}
	overhead := s.cipher.overhead() + longestAddress(s.target)
	return transport.CodecCandidate("ss://"+address, address, overhead, s.client), nil
}

// Listen serves Shadowsocks on a "host:port" address. It is no open proxy: it
// only hands payloads to its caller, and repeats each client's target in replies.
func Listen(address string, o Options) (transport.Listener, error) {
	_, codec, err := Codecs(o)
	if err != nil {
		return nil, err
	}
	return transport.ListenCodec(address, codec)
}

// Codecs returns both ends of Shadowsocks, for callers that do their own I/O.
func Codecs(o Options) (clientEnd, serverEnd transport.CodecMaker, err error) {
	s, err := o.parse()
	if err != nil {
		return nil, nil, err
	}
	return s.client, s.server, nil
}

// settings are parsed Options, which all flows share.
type settings struct {
	cipher *packetCipher
	target address
}

func (o Options) parse() (*settings, error) {
	cipher, err := newPacketCipher(o.Method, o.Password)
	if err != nil {
		return nil, fmt.Errorf("shadowsocks: %w", err)
	}
	target, err := parseTarget(cmp.Or(o.Target, defaultTarget))
	if err != nil {
		return nil, fmt.Errorf("shadowsocks: target %q: %w", o.Target, err)
	}
	return &settings{cipher, target}, nil
}
