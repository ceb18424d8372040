package main

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/wgmux/wgmux/wasm/guest"
)

// Numbers from STUN (RFC 8489) and TURN (RFC 8656). A request's class is zero.
const (
	headerSize  = 20
	magicCookie = 0x2112a442

	methodBinding          = 0x001
	methodAllocate         = 0x003
	methodRefresh          = 0x004
	methodSend             = 0x006
	methodData             = 0x007
	methodCreatePermission = 0x008
	methodChannelBind      = 0x009
	classIndication        = 0x010
	classSuccess           = 0x100

	attrChannelNumber      = 0x000c
	attrLifetime           = 0x000d
	attrPeerAddress        = 0x0012
	attrData               = 0x0013
	attrRelayedAddress     = 0x0016
	attrRequestedTransport = 0x0019
	attrMappedAddress      = 0x0020
	attrFingerprint        = 0x8028

	fingerprintMask = 0x5354554e
)

// A message is a STUN message: a type, a length, the cookie, a transaction ID
// and attributes.
type message []byte

// A request is what an answer needs to know of one.
type request struct {
	method      uint16
	transaction [12]byte
}

// An address is a port and an IPv4 address, as XORed with the cookie.
type address [6]byte

func randomAddress() (a address) {
	guest.Random(a[:])
	a[0] = (a[0] | 0xc0) ^ magicCookie>>24  // an ephemeral port
	a[2] = (11 + a[2]%89) ^ magicCookie>>24 // a public network, from 11/8 to 99/8
	return a
}

func newMessage(kind uint16) message {
	m := make(message, headerSize, 256)
	binary.BigEndian.PutUint16(m, kind)
	binary.BigEndian.PutUint32(m[4:], magicCookie)
	guest.Random(m[8:])
	return m
}

func (r request) success() message {
	m := newMessage(r.method | classSuccess)
	copy(m[8:], r.transaction[:])
	return m
}

func (m message) with(attribute uint16, value []byte) message {
	m = binary.BigEndian.AppendUint16(m, attribute)
	m = binary.BigEndian.AppendUint16(m, uint16(len(value)))
	m = append(m, value...)
	return append(m, make([]byte, -len(value)&3)...)
}

func (m message) withAddress(attribute uint16, a address) message {
	const ipv4 = 1
	return m.with(attribute, append([]byte{0, ipv4}, a[:]...))
}

// finish sets the length and adds the fingerprint, which the length includes.
func (m message) finish() []byte {
	binary.BigEndian.PutUint16(m[2:], uint16(len(m)-headerSize+8))
	return m.with(attrFingerprint, binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(m)^fingerprintMask))
}

func (m message) valid() bool {
	if len(m) < headerSize || len(m)%4 != 0 {
		return false
	}
	return int(binary.BigEndian.Uint16(m[2:])) == len(m)-headerSize && binary.BigEndian.Uint32(m[4:]) == magicCookie
}

func (m message) kind() uint16     { return binary.BigEndian.Uint16(m) }
func (m message) request() request { return request{m.kind(), [12]byte(m[8:])} }

// attribute returns a value from a valid message, or nil. It looks at the
// first few only, so that a stranger's datagram is cheap however long it is.
func (m message) attribute(want uint16) []byte {
	rest := m[headerSize:]
	for i := 0; i < 8 && len(rest) >= 4; i++ {
		length := int(binary.BigEndian.Uint16(rest[2:]))
		if length > len(rest)-4 {
			return nil
		}
		if binary.BigEndian.Uint16(rest) == want {
			return rest[4 : 4+length]
		}
		rest = rest[4+(length+3)&^3:]
	}
	return nil
}
