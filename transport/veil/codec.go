package veil

import (
	"crypto/aes"
	"encoding/binary"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// Every datagram starts with one encrypted block, the header:
//
//	data:    4 | padding | datagram length (2) | receiver (4) | counter (8)
//	sealed:  0 | padding | random (14)
const (
	headerSize = aes.BlockSize
	formSealed = 0
	formData   = byte(wire.Data)

	sealOverhead = headerSize + chacha20poly1305.Overhead
)

// A nonce is an encrypted header, then zeros. Each half of a codec keeps one,
// since a local variable would escape through [cipher.AEAD].
type nonce [chacha20poly1305.NonceSizeX]byte

func (n *nonce) of(datagram []byte) []byte {
	copy(n[:], datagram[:headerSize])
	return n[:]
}

// counterFits reports whether a header's counter is below 2^60, where WireGuard
// replaces its keys. That gives a receiver four more bits to check.
func counterFits(header []byte) bool { return header[headerSize-1] < 0x10 }

type codec struct {
	encoder
	decoder
}

type encoder struct {
	keys    *keys
	padding padder
	nonce   nonce
}

func (e *encoder) Encode(b *transport.Batch) {
	kept := b.Packets[:0]
	// Equal packets in a row stay equal, so that GSO can send them as one.
	var runSize, runPadding int
	for _, p := range b.Packets {
		switch kind := wire.Classify(p); {
		case kind == wire.Junk:
			continue
		case kind == wire.Data && counterFits(p):
			if len(p) != runSize {
				runSize = len(p)
				runPadding = e.padding.length(len(p), maxDataPadding)
			}
			if runPadding > 0 {
				padded := b.Alloc(len(p) + runPadding)
				e.padding.fill(padded[copy(padded, p):])
				p = padded
			}
			e.maskData(p, runPadding)
		default:
			padding := e.padding.length(len(p)+sealOverhead, maxSealedPadding)
			datagram := b.Alloc(len(p) + sealOverhead + padding)
			e.padding.fill(datagram[2:headerSize])
			e.seal(datagram, p)
			p = datagram
		}
		kept = append(kept, p)
	}
	b.Packets = kept
}

// maskData turns a padded data packet into a datagram.
func (e *encoder) maskData(p []byte, padding int) {
	p[1] = byte(padding)
	binary.LittleEndian.PutUint16(p[2:], uint16(len(p)))
	e.keys.header.Encrypt(p, p)
}

// seal fills a datagram whose random bytes are in place. Spare room is padding.
func (e *encoder) seal(datagram, message []byte) {
	body := datagram[headerSize : len(datagram)-chacha20poly1305.Overhead]
	clear(body[copy(body, message):])
	datagram[0] = formSealed
	datagram[1] = byte(len(body) - len(message))
	e.keys.header.Encrypt(datagram, datagram)
	e.keys.seal.Seal(body[:0], e.nonce.of(datagram), body, nil)
}

type decoder struct {
	keys  *keys
	nonce nonce
}

func (d *decoder) Decode(b *transport.Batch) {
	kept := b.Packets[:0]
	for _, datagram := range b.Packets {
		if p := d.decode(datagram); p != nil {
			kept = append(kept, p)
		}
	}
	b.Packets = kept
}

// decode returns nil unless p is a datagram of ours.
func (d *decoder) decode(p []byte) []byte {
	if len(p) < wire.KeepaliveSize {
		return nil
	}
	nonce := d.nonce.of(p)
	d.keys.header.Decrypt(p, p)
	switch padding := int(p[1]); p[0] {
	case formData:
		size := len(p) - padding
		if binary.LittleEndian.Uint16(p[2:]) == uint16(len(p)) && counterFits(p) && size >= wire.KeepaliveSize {
			binary.LittleEndian.PutUint32(p, uint32(wire.Data))
			return p[:size]
		}
	case formSealed:
		box := p[headerSize:]
		body, err := d.keys.seal.Open(box[:0], nonce, box, nil)
		if size := len(body) - padding; err == nil && size > 0 && wire.Classify(body[:size]) != wire.Junk {
			return body[:size]
		}
	}
	return nil
}
