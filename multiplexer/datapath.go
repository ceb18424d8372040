package multiplexer

import (
	"net"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wire"
)

// sampleInterval is how long data skips the selector once that has seen a batch.
// So a packet costs no lock and no clock, the selector knows of traffic to
// within this time, and an idle tunnel needs no ticker.
const sampleInterval = 25 * time.Millisecond

// Send sends a batch from WireGuard. It fails only after Close.
func (m *Multiplexer) Send(packets [][]byte) error {
	if p := m.fastOut.Load(); p != nil && wire.AllData(packets, p.outIndex.Load()) && fit(packets, p.maxPacket) {
		if p.isMember() {
			m.selector.bonding.bond.Send(packets)
		} else if err := p.Send(packets); err != nil {
			m.fail(p, err)
		}
		return nil
	}
	if err := m.lock(); err != nil {
		return err
	}
	defer m.stepAndUnlock()
	s := &m.selector
	s.outbound(packets)
	if p := s.current; p != nil && s.handshake.initiation == nil {
		p.outIndex.Store(s.health.outIndex)
		m.fastOut.Store(p)
		m.sampleLater()
	} else {
		m.fastOut.Store(nil) // the next data may be what accepts a response
	}
	m.fastIn.Store(nil) // the selector must see that this was answered
	return nil
}

func fit(packets [][]byte, size int) bool {
	for _, p := range packets {
		if len(p) > size {
			return false
		}
	}
	return true
}

// Receive delivers what WireGuard should get, until Close. No path is read
// before it is called.
func (m *Multiplexer) Receive(deliver func(packets [][]byte)) error {
	m.deliver = deliver
	close(m.receiving)
	<-m.ctx.Done()
	m.workers.Wait() // which start the readers
	m.readers.Wait()
	m.delivering.Lock() // a bond's timer may yet release something
	defer m.delivering.Unlock()
	m.deliver = func([][]byte) {}
	return net.ErrClosed
}

// read runs on p's own goroutine, which carries each batch all the way.
func (m *Multiplexer) read(p *path) {
	select {
	case <-m.receiving:
	case <-m.ctx.Done():
		return
	}
	m.fail(p, p.link.Receive(func(packets [][]byte) {
		// A report says that nothing lower will follow, so it must not overtake data.
		for i := 1; p.isMember() && i < len(packets); i++ {
			if wire.Classify(packets[i]) == wire.Control {
				m.take(p, packets[:i])
				packets = packets[i:]
				i = 0
			}
		}
		m.take(p, packets)
	}))
}

func (m *Multiplexer) take(p *path, packets [][]byte) {
	fast := m.fastIn.Load()
	open := fast == p || (fast != nil && p.isMember())
	skipsSelector := open && wire.AllData(packets, p.inIndex.Load())
	if !skipsSelector && p.control {
		packets = p.joiner.Join(packets)
		skipsSelector = open && wire.AllData(packets, p.inIndex.Load())
	}
	switch {
	case len(packets) == 0:
	case skipsSelector:
		p.received.Add(packets)
		p.gaps.Add(packets)
	default:
		packets = m.inspect(p, packets)
	}
	if member := p.member.Load(); member != nil {
		member.Receive(slices.DeleteFunc(packets, m.handHandshake))
	} else if len(packets) > 0 {
		m.hand(packets)
	}
}

// hand gives packets to WireGuard.
func (m *Multiplexer) hand(packets [][]byte) {
	m.delivering.Lock()
	defer m.delivering.Unlock()
	m.deliver(packets)
}

// handHandshake hands over a packet that is not data, and reports whether it did.
func (m *Multiplexer) handHandshake(packet []byte) bool {
	if wire.Kind(packet[0]) == wire.Data {
		return false
	}
	m.hand([][]byte{packet})
	return true
}

func (m *Multiplexer) inspect(p *path, packets [][]byte) [][]byte {
	if err := m.lock(); err != nil {
		return nil
	}
	defer m.stepAndUnlock()
	packets, alive := m.selector.inbound(p, packets)
	if alive && (p == m.selector.current || p.isMember()) {
		m.fastIn.Store(p)
		m.sampleLater()
	}
	return packets
}

func (m *Multiplexer) sampleLater() {
	if m.sampleAt.IsZero() {
		m.sampleAt = m.selector.now.Add(sampleInterval)
	}
}

func (m *Multiplexer) closeFastPaths() {
	m.fastOut.Store(nil)
	m.fastIn.Store(nil)
	m.sampleAt = time.Time{}
}
