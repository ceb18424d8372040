package relay

import (
	"crypto/rand"
	"slices"

	"github.com/wgmux/wgmux/internal/session/bond"
	"github.com/wgmux/wgmux/internal/session/control"
)

// routeDownlink takes a join that has echoed its path's challenge, and so may say
// where the session's data goes.
func (r *Relay) routeDownlink(c *client, f *flow, m control.Message) {
	s := c.session
	// A path that a NAT has moved comes back as a new flow with the same ID.
	replaced := func(old *flow) bool { return old != f && old.path.proven && old.path.id == m.Path }
	if i := slices.IndexFunc(c.flows, replaced); i >= 0 {
		if m.Seq < s.moved {
			return
		}
		c.flows[i].path.proven = false
	}
	f.path.proven = true
	if m.Seq > s.moved {
		s.moved = m.Seq
		s.members = m.Members
		s.lead = m.Path
		if len(m.Members) > 0 {
			s.lead = m.Members[0]
		}
	}
	if m.Mode != control.Single && c.bond.Load() == nil {
		c.bond.Store(bond.New(m.Mode, func(packets [][]byte) { c.send(packets...) }))
	}
	for _, f := range c.flows {
		c.setMember(f, f.path.proven && slices.Contains(s.members, f.path.id))
		if f.path.proven && f.path.id == s.lead {
			r.setDownlink(c, f)
		}
	}
}

func (r *Relay) setDownlink(c *client, f *flow) {
	if old := c.downlink.Swap(f); old != f {
		f.index.clear() // so that its next data claims the index
		r.logClient("client chose a path", c)
	}
	f.send(c.session.parked...)
	c.session.parked = nil
}

func (c *client) setMember(f *flow, member bool) {
	b := c.bond.Load()
	s := c.session
	switch {
	case !member:
		f.leaveBond()
	case b != nil && f.member.Load() == nil:
		f.member.Store(b.Add(bond.Link{
			Send: f.Send, Box: s.secret.Value,
			Header: control.Message{Session: s.id, Path: f.path.id, Challenge: f.path.challenge},
		}))
	}
}

func (f *flow) leaveBond() {
	if p := f.member.Swap(nil); p != nil {
		p.Remove()
	}
}

// endBond ends c's bond. New challenges tell the client to start its paths afresh.
func (c *client) endBond() {
	for _, f := range c.flows {
		if f.member.Load() != nil {
			f.leaveBond()
			f.path.proven = false
			rand.Read(f.path.challenge[:])
		}
	}
}

func (f *flow) takeReport(m control.Message) {
	if p := f.member.Load(); p != nil {
		f.markActive()
		p.TakeReport(m)
		p.Receive(nil)
	}
}

// toWireGuard forwards data that f has brought.
func (f *flow) toWireGuard(c *client, data ...[]byte) {
	if p := f.member.Load(); p != nil {
		p.Receive(data)
	} else {
		c.send(data...)
	}
}

// toClient forwards data from WireGuard, and reports whether there was a way.
func (c *client) toClient(data ...[]byte) bool {
	if b := c.bond.Load(); b != nil && b.Send(data) {
		return true
	}
	f := c.downlink.Load()
	if f != nil {
		f.send(data...)
	}
	return f != nil
}
