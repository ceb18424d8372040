// Stun is a module that makes the tunnel look like a video call through a TURN
// server (RFC 8656). It has no settings.
//
// The client asks for an allocation and a channel, and sends a Binding request
// every few seconds while there is traffic. WireGuard's handshakes travel in
// Send and Data indications, and the rest as RTP in ChannelData messages.
//
// It imitates the formats, not a whole call. The client does not wait for
// answers, since a relay gives none until WireGuard has answered that client:
// so probes meet silence. There is no key, and whoever knows this module can
// recognise it.
package main

import (
	"encoding/binary"
	"time"

	"github.com/wgmux/wgmux/wasm/guest"
)

func init() { guest.Register(setup) }
func main() {}

const (
	// maxUnanswered is how many requests a relay remembers.
	maxUnanswered = 4
	checkInterval = 5 * time.Second
	// checksPerRefresh renews the allocation and the channel every four minutes.
	checksPerRefresh = 48
)

func setup(c *guest.Config) (guest.Transport, error) {
	open := func(*guest.Flow) guest.Codec { return &call{relay: c.Relay} }
	return guest.Transport{Overhead: channelHeaderSize + rtpHeaderSize, Open: open}, nil
}

// A call is one end of a flow.
type call struct {
	relay   bool
	started bool // WireGuard has had something to send
	stream  stream
	// Made-up addresses: the other party, and this flow as seen from outside.
	peer, mapped, relayed address

	// At a client.
	bound, active, checking bool
	checks                  int
	// At a relay.
	unanswered []request
}

func (c *call) Encode(f *guest.Flow, b guest.Batch) {
	if !c.started {
		c.start(f)
	}
	c.active = true
	if !c.relay && !c.checking {
		c.setTimer(f)
	}
	c.stream.nextFrame()
	for i, packet := range b.All() {
		const wireGuardData = 4
		switch {
		case len(packet) < minPacket:
		case packet[0] != wireGuardData:
			f.Send(c.indication(packet))
		default:
			if !c.relay && !c.bound {
				c.bind(f)
			}
			f.Send(c.stream.channelData(f, packet, i == b.Len()-1))
		}
	}
}

func (c *call) start(f *guest.Flow) {
	c.started = true
	c.stream = newStream()
	c.mapped = randomAddress()
	c.relayed = randomAddress()
	if c.peer == (address{}) {
		c.peer = randomAddress()
	}
	if !c.relay {
		const udp = 17
		f.Send(newMessage(methodBinding).finish())
		f.Send(newMessage(methodAllocate).with(attrRequestedTransport, []byte{udp, 0, 0, 0}).finish())
		f.Send(newMessage(methodCreatePermission).withAddress(attrPeerAddress, c.peer).finish())
	}
	for _, r := range c.unanswered {
		f.Send(c.answer(r))
	}
	c.unanswered = nil
}

func (c *call) bind(f *guest.Flow) {
	c.bound = true
	number := binary.BigEndian.AppendUint32(nil, channel<<16)
	f.Send(newMessage(methodChannelBind).with(attrChannelNumber, number).withAddress(attrPeerAddress, c.peer).finish())
}

func (c *call) indication(packet []byte) []byte {
	kind := uint16(methodSend | classIndication)
	if c.relay {
		kind = methodData | classIndication
	}
	mask(packet)
	return newMessage(kind).withAddress(attrPeerAddress, c.peer).with(attrData, packet).finish()
}

func (c *call) Decode(f *guest.Flow, b guest.Batch) {
	for _, datagram := range b.All() {
		packet, ok := parseChannelData(datagram)
		if m := message(datagram); !ok && m.valid() {
			packet = c.handle(f, m)
		}
		if len(packet) >= minPacket {
			mask(packet)
			f.Deliver(packet)
		}
	}
}

// handle returns the data of an indication.
func (c *call) handle(f *guest.Flow, m message) []byte {
	if peer := m.attribute(attrPeerAddress); c.relay && len(peer) == 2+len(c.peer) {
		c.peer = address(peer[2:])
	}
	switch m.kind() {
	case methodSend | classIndication, methodData | classIndication:
		return m.attribute(attrData)
	case methodBinding, methodAllocate, methodRefresh, methodCreatePermission, methodChannelBind:
		switch r := m.request(); {
		case !c.relay:
		case c.started:
			f.Send(c.answer(r))
		case len(c.unanswered) < maxUnanswered:
			c.unanswered = append(c.unanswered, r)
			f.SetHandshaking(true)
		}
	}
	return nil
}

var lifetime = binary.BigEndian.AppendUint32(nil, 600) // seconds

func (c *call) answer(r request) []byte {
	m := r.success()
	switch r.method {
	case methodBinding:
		m = m.withAddress(attrMappedAddress, c.mapped)
	case methodAllocate:
		m = m.withAddress(attrRelayedAddress, c.relayed).withAddress(attrMappedAddress, c.mapped).with(attrLifetime, lifetime)
	case methodRefresh:
		m = m.with(attrLifetime, lifetime)
	}
	return m.finish()
}

// setTimer varies the interval by a fifth, as consent checks do (RFC 7675).
func (c *call) setTimer(f *guest.Flow) {
	var b [1]byte
	guest.Random(b[:])
	c.checking = true
	f.SetTimer(checkInterval*4/5 + checkInterval*2/5*time.Duration(b[0])/255)
}

// Wake lets the checks lapse on an idle tunnel, so that a phone's radio can sleep.
func (c *call) Wake(f *guest.Flow) {
	c.checking = false
	if !c.active {
		return
	}
	c.active = false
	c.setTimer(f)
	f.Send(newMessage(methodBinding).finish())
	c.checks++
	if c.checks%checksPerRefresh == 0 {
		f.Send(newMessage(methodRefresh).with(attrLifetime, lifetime).finish())
		c.bind(f)
	}
}
