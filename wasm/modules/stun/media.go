package main

import (
	"encoding/binary"
	"time"

	"github.com/wgmux/wgmux/wasm/guest"
)

const (
	channel           = 0x4000 // the first that TURN allows
	channelHeaderSize = 4
	rtpHeaderSize     = 12
	rtpVersion        = 2 << 6
	payloadType       = 96 // the first dynamic one, which browsers give to video

	minPacket = 32 // WireGuard's smallest
)

// A stream is one direction's RTP state (RFC 3550).
type stream struct {
	source, origin uint32
	sequence       uint16
	timestamp      uint32
}

func newStream() stream {
	var b [10]byte
	guest.Random(b[:])
	return stream{source: binary.BigEndian.Uint32(b[:]), origin: binary.BigEndian.Uint32(b[4:]), sequence: binary.BigEndian.Uint16(b[8:])}
}

// nextFrame starts a video frame. Each batch is one.
func (s *stream) nextFrame() {
	const ticksPerMillisecond = 90
	s.timestamp = s.origin + uint32(time.Now().UnixMilli())*ticksPerMillisecond
}

func (s *stream) channelData(f *guest.Flow, packet []byte, endsFrame bool) []byte {
	var marker byte
	if endsFrame {
		marker = 0x80
	}
	s.sequence++

	d := f.Alloc(channelHeaderSize + rtpHeaderSize + len(packet))
	binary.BigEndian.PutUint32(d, channel<<16|uint32(len(d)-channelHeaderSize))
	d[4] = rtpVersion
	d[5] = marker | payloadType
	binary.BigEndian.PutUint16(d[6:], s.sequence)
	binary.BigEndian.PutUint32(d[8:], s.timestamp)
	binary.BigEndian.PutUint32(d[12:], s.source)
	mask(packet)
	copy(d[channelHeaderSize+rtpHeaderSize:], packet)
	return d
}

func parseChannelData(d []byte) (packet []byte, ok bool) {
	if len(d) < channelHeaderSize+rtpHeaderSize || d[4] != rtpVersion ||
		binary.BigEndian.Uint32(d) != channel<<16|uint32(len(d)-channelHeaderSize) {
		return nil, false
	}
	return d[channelHeaderSize+rtpHeaderSize:], true
}

// mask makes a packet look as random as encrypted media, and undoes itself. It
// covers WireGuard's header, and the end of a handshake, which is mostly zeros,
// with ciphertext from the packet itself.
func mask(p []byte) {
	xor16(p, p[16:])
	if len(p) >= 64 {
		xor16(p[len(p)-16:], p[32:])
	}
}

func xor16(dst, src []byte) {
	le := binary.LittleEndian
	le.PutUint64(dst, le.Uint64(dst)^le.Uint64(src))
	le.PutUint64(dst[8:], le.Uint64(dst[8:])^le.Uint64(src[8:]))
}
