// Package control seals and opens the messages that a multiplexer and a relay
// exchange when they share a secret. It does no I/O. The format is specified
// in docs/sessions.md.
package control

import (
	"encoding/binary"

	"github.com/wgmux/wgmux/internal/wire"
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
)

const (
	version      = 1
	capabilities = 0 // none is defined yet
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

	// An Ack sets a challenge. A Join that echoes it asks for the downlink.
	Challenge Challenge
	// Handshake is empty, or WireGuard's initiation in a Join, or the
	// response to that in an Ack.
	Handshake []byte

	ClientKey transport.Key // Join only

	Acked    uint64 // Ack only: the Join's Seq
	Downlink bool   // Ack only: this path carries the session's downlink
}

// Sizes of the fixed parts. A payload starts with version, capabilities,
// challenge and the handshake's length.
const (
	envelopeSize = 1 + len(SessionID{}) + 4 + 8 + 2
	commonSize   = 1 + 2 + len(Challenge{}) + 1
	joinSize     = commonSize + len(transport.Key{})
	ackSize      = commonSize + 8 + 1
)

func (m *Message) marshal() []byte {
	payload := binary.BigEndian.AppendUint16([]byte{version}, capabilities)
	payload = append(payload, m.Challenge[:]...)
	payload = append(payload, byte(len(m.Handshake)))
	if m.Kind == Join {
		payload = append(payload, m.ClientKey[:]...)
	} else {
		payload = append(binary.BigEndian.AppendUint64(payload, m.Acked), 0)
		if m.Downlink {
			payload[len(payload)-1] = 1
		}
	}
	payload = append(payload, m.Handshake...)

	b := append([]byte{byte(m.Kind)}, m.Session[:]...)
	b = binary.BigEndian.AppendUint32(b, m.Path)
	b = binary.BigEndian.AppendUint64(b, m.Seq)
	b = binary.BigEndian.AppendUint16(b, uint16(len(payload)))
	return append(b, payload...)
}

// unmarshal ignores bytes after the fields it knows, so that a later version
// can append some.
func unmarshal(b []byte) (m Message, ok bool) {
	if len(b) < envelopeSize {
		return m, false
	}
	m.Kind, m.Session = Kind(b[0]), SessionID(b[1:])
	m.Path, m.Seq = binary.BigEndian.Uint32(b[17:]), binary.BigEndian.Uint64(b[21:])
	size, payload := int(binary.BigEndian.Uint16(b[29:])), b[envelopeSize:]
	if size > len(payload) {
		return m, false
	}
	payload = payload[:size]

	var rest []byte
	var handshake wire.Kind
	switch {
	case m.Kind == Join && size >= joinSize:
		m.ClientKey = transport.Key(payload[commonSize:])
		rest, handshake = payload[joinSize:], wire.Initiation
	case m.Kind == Ack && size >= ackSize:
		m.Acked, m.Downlink = binary.BigEndian.Uint64(payload[commonSize:]), payload[ackSize-1]&1 != 0
		rest, handshake = payload[ackSize:], wire.Response
	default:
		return m, m.Kind != Join && m.Kind != Ack
	}
	m.Challenge = Challenge(payload[3:])
	n := int(payload[commonSize-1])
	if n == 0 {
		return m, true
	}
	if n > len(rest) || wire.Classify(rest[:n]) != handshake {
		return m, false
	}
	m.Handshake = rest[:n]
	return m, true
}
