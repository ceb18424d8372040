// Package control seals and opens the messages that a multiplexer and a relay
// exchange when they share a secret. It does no I/O. The format is specified
// in docs/protocols.md.
package control

import (
	"encoding/binary"

	"golang.org/x/crypto/cryptobyte"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// A Kind tells what a message is for. Receivers skip kinds they do not know.
type Kind uint8

const (
	// Join goes to the relay. It opens a path, and is repeated as the probe,
	// so a relay that has restarted needs nothing else.
	Join Kind = 1
	// Ack answers a Join, on the same path.
	Ack Kind = 2
	// Fetch asks for a part of something that the relay has published.
	Fetch Kind = 3
	// Chunk answers a Fetch.
	Chunk Kind = 4
	// Report goes either way on a path of a bond, and is not answered.
	Report Kind = 5
	// Pull asks the relay for Fillers, on the same path.
	Pull Kind = 6
	// Filler goes either way as the load of a test. It is counted, and no more.
	Filler Kind = 7
	// Notice tells a client that the catalogue has changed. It answers with a Join.
	Notice Kind = 8
	// Leg asks the relay to take the flow that brings it into a path's chain.
	Leg Kind = 9
	// LegAck answers a Leg, on the same flow.
	LegAck Kind = 10
	// Grant lets the relay send so much on a leg.
	Grant Kind = 11
)

const (
	version = 1

	// ChunkSize is the most data in a Chunk; that fits in MaxSize.
	ChunkSize = 1000
)

// A SessionID names one run of one client.
type SessionID [16]byte

// A Challenge is what the relay wants echoed before it sends data to an address.
type Challenge [8]byte

// A Message is the plain form of a control message.
type Message struct {
	Kind    Kind
	Session SessionID
	Path    uint32
	Seq     uint64 // counts a sender's messages in the session, from 1

	Capabilities Capabilities // Join and Ack
	Anchor       Anchor       // likewise, with Measuring

	// An Ack sets a challenge. A Join that echoes it asks for the downlink.
	Challenge Challenge
	// Handshake is empty, or WireGuard's initiation in a Join, or the
	// response to that in an Ack.
	Handshake []byte

	ClientKey transport.Key // Join only
	Mode      Mode          // Join only
	Members   []uint32      // Join only, unless Mode is Single: the paths of the bond
	MaxPacket uint16        // Join only, with Measuring: larger data should come in pieces, unless it is 0

	Fillers    uint8  // Pull only: how many
	FillerSize uint16 // Pull only

	Progress Progress // Report only

	Turn      uint32    // Grant only: its place among the chain's
	Allowance Allowance // Grant only

	Acked    uint64 // Ack and LegAck: the Seq of what they answer
	Downlink bool   // Ack: this path carries the session's downlink, or a share of it. Leg: it is to
	Tally    Tally  // Ack only, with Measuring

	// Digest is the SHA-256 of what a Fetch or Chunk is about. In an Ack it is
	// that of the relay's catalogue, or zero.
	Digest [32]byte
	Offset uint32 // Fetch and Chunk
	Total  uint32 // Chunk only: the whole length, or 0 if the relay has no such thing
	Data   []byte // Chunk only
}

func (m *Message) marshal() []byte {
	var b cryptobyte.Builder
	b.AddUint8(uint8(m.Kind))
	b.AddBytes(m.Session[:])
	b.AddUint32(m.Path)
	b.AddUint64(m.Seq)
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(m.payload()) })
	return b.BytesOrPanic() // only on a payload above 64 KiB
}

func (m *Message) payload() (b []byte) {
	be := binary.BigEndian
	if m.Kind == Fetch || m.Kind == Chunk {
		b = append(b, m.Digest[:]...)
		b = be.AppendUint32(b, m.Offset)
		if m.Kind == Chunk {
			b = be.AppendUint32(b, m.Total)
			b = append(b, m.Data...)
		}
		return b
	}
	if m.Kind == Report {
		b = append(b, m.Challenge[:]...)
		return m.Progress.appendTo(b)
	}
	if m.Kind == Pull {
		b = append(b, m.Challenge[:]...)
		b = append(b, m.Fillers)
		return be.AppendUint16(b, m.FillerSize)
	}
	if m.Kind == Leg || m.Kind == LegAck || m.Kind == Grant {
		return m.legPayload()
	}
	if m.Kind == Filler || m.Kind == Notice {
		return nil
	}
	b = be.AppendUint16([]byte{version}, uint16(m.Capabilities))
	b = append(b, m.Challenge[:]...)
	if m.Kind == Join {
		b = append(b, m.ClientKey[:]...)
	} else {
		var flags byte
		if m.Downlink {
			flags = 1
		}
		b = be.AppendUint64(b, m.Acked)
		b = append(b, flags)
		b = append(b, m.Digest[:]...)
	}
	b = append(b, byte(len(m.Handshake)))
	b = append(b, m.Handshake...)
	if m.Kind == Join {
		b = m.appendBond(b)
	}
	return m.appendMeasures(b)
}

// unmarshal ignores bytes after the fields it knows, so that a later version
// can append some.
func unmarshal(s cryptobyte.String) (m Message, ok bool) {
	var p cryptobyte.String
	framed := s.ReadUint8((*uint8)(&m.Kind)) &&
		s.CopyBytes(m.Session[:]) &&
		s.ReadUint32(&m.Path) &&
		s.ReadUint64(&m.Seq) &&
		s.ReadUint16LengthPrefixed(&p)
	if !framed {
		return m, false
	}
	switch m.Kind {
	case Join:
		ok = m.readOpening(&p) &&
			p.CopyBytes(m.ClientKey[:]) &&
			m.readHandshake(&p, wire.Initiation) && m.readBond(&p) && m.readMeasures(&p)
	case Ack:
		var flags uint8
		ok = m.readOpening(&p) &&
			p.ReadUint64(&m.Acked) &&
			p.ReadUint8(&flags) && p.CopyBytes(m.Digest[:]) &&
			m.readHandshake(&p, wire.Response) && m.readMeasures(&p)
		m.Downlink = flags&1 != 0
	case Fetch:
		ok = p.CopyBytes(m.Digest[:]) && p.ReadUint32(&m.Offset)
	case Chunk:
		ok = p.CopyBytes(m.Digest[:]) && p.ReadUint32(&m.Offset) && p.ReadUint32(&m.Total)
		m.Data = p
	case Report:
		ok = p.CopyBytes(m.Challenge[:]) && m.Progress.read(&p)
	case Pull:
		ok = p.CopyBytes(m.Challenge[:]) && p.ReadUint8(&m.Fillers) && p.ReadUint16(&m.FillerSize)
	case Leg, LegAck, Grant:
		ok = m.readLeg(&p)
	default:
		ok = true
	}
	return m, ok
}

// readOpening reads what joins and acks start with, and skips the version.
func (m *Message) readOpening(p *cryptobyte.String) bool {
	return p.Skip(1) && p.ReadUint16((*uint16)(&m.Capabilities)) && p.CopyBytes(m.Challenge[:])
}

func (m *Message) readHandshake(p *cryptobyte.String, want wire.Kind) bool {
	var handshake cryptobyte.String
	if !p.ReadUint8LengthPrefixed(&handshake) {
		return false
	}
	if len(handshake) > 0 {
		m.Handshake = handshake
	}
	return len(handshake) == 0 || wire.Classify(handshake) == want
}
