package multiplexer

import (
	"net"
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
)

// report tells the selector of an event, unless the multiplexer is closed.
func (m *Multiplexer) report(event func()) {
	if err := m.lock(); err == nil {
		defer m.stepAndUnlock()
		event()
	}
}

// lock readies the selector for an event. It fails if the multiplexer is closed.
func (m *Multiplexer) lock() error {
	m.mu.Lock()
	if m.ctx.Err() != nil {
		m.mu.Unlock()
		return net.ErrClosed
	}
	m.selector.now = time.Now()
	return nil
}

// stepAndUnlock lets the selector react, and passes its wishes on.
func (m *Multiplexer) stepAndUnlock() {
	defer m.mu.Unlock()
	s := &m.selector
	wake := s.step()
	if when.Come(m.sampleAt, s.now) || s.state == suspect || s.effects.pending {
		m.closeFastPaths()
	}
	if s.effects.pending {
		s.effects.pending = false
		select {
		case m.kick <- struct{}{}:
		default:
		}
	}
	m.wakeBy(when.Any(wake, m.sampleAt), s.now)
}

func (m *Multiplexer) wakeBy(wake, now time.Time) {
	// A timer that is set too early does no harm, and resetting one costs.
	earlyEnough := m.timerAt.After(now) && !m.timerAt.After(wake)
	if wake.IsZero() || earlyEnough {
		return
	}
	m.timerAt = wake
	if m.timer == nil {
		m.timer = time.AfterFunc(wake.Sub(now), m.tick)
	} else {
		m.timer.Reset(wake.Sub(now))
	}
}

func (m *Multiplexer) tick() {
	m.report(func() { m.timerAt = time.Time{} })
}
