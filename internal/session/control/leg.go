package control

import (
	"encoding/binary"

	"golang.org/x/crypto/cryptobyte"
)

// Chaining covers the kinds Leg, LegAck and Grant. An ack states it only if its join did.
const Chaining Capabilities = 4

// An Allowance is how much more a flow may carry.
type Allowance struct{ Packets, Bytes uint32 }

// Chains reports whether the sender of m has the capability Chaining.
func (m *Message) Chains() bool { return m.Capabilities&Chaining != 0 }

func (m *Message) legPayload() (b []byte) {
	be := binary.BigEndian
	switch m.Kind {
	case Leg:
		if m.Downlink {
			return []byte{1}
		}
		return []byte{0}
	case LegAck:
		return be.AppendUint64(append(b, m.Challenge[:]...), m.Acked)
	default:
		b = be.AppendUint32(append(b, m.Challenge[:]...), m.Turn)
		b = be.AppendUint32(b, m.Allowance.Packets)
		return be.AppendUint32(b, m.Allowance.Bytes)
	}
}

func (m *Message) readLeg(p *cryptobyte.String) bool {
	switch m.Kind {
	case Leg:
		var flags uint8
		ok := p.ReadUint8(&flags)
		m.Downlink = flags&1 != 0
		return ok
	case LegAck:
		return p.CopyBytes(m.Challenge[:]) && p.ReadUint64(&m.Acked)
	default:
		a := &m.Allowance
		return p.CopyBytes(m.Challenge[:]) && p.ReadUint32(&m.Turn) && p.ReadUint32(&a.Packets) && p.ReadUint32(&a.Bytes)
	}
}
