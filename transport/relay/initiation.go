package relay

import (
	"bytes"

	"github.com/wgmux/wgmux/internal/wg/wire"
)

// A wrapping is how an initiation travelled, and so how its response will.
type wrapping uint8

const (
	none wrapping = iota
	bare
	joined
)

// initiate forwards an initiation unless it is a copy. It returns the response
// if that has come already.
func (r *Relay) initiate(c *client, f *flow, initiation []byte, how wrapping) (response []byte) {
	s := c.session
	if !bytes.Equal(initiation, s.initiation) {
		if !r.mayInitiate(c) {
			return nil
		}
		s.initiation = bytes.Clone(initiation)
		s.response = nil
		for _, other := range c.flows {
			other.path.brought = none
		}
		r.stats.Initiations++
		if r.keys.Load().lacks(c.key) {
			r.stats.UnknownPeer++
		}
		c.send(initiation)
	}
	if s.response == nil {
		f.path.brought = how
	}
	return s.response
}

// answerInitiation sends a response or cookie reply on each path that brought
// the initiation, and reports whether p was one.
func (r *Relay) answerInitiation(c *client, kind wire.Kind, p []byte) bool {
	s := c.session
	isAnswer := kind == wire.Response || kind == wire.Cookie
	if !isAnswer || s.initiation == nil || wire.Receiver(p) != wire.Sender(s.initiation) {
		return false
	}
	if kind == wire.Response {
		s.response = bytes.Clone(p)
		r.claimIndex(c, wire.Sender(p))
	}
	for _, f := range c.flows {
		switch {
		case f.path.brought == joined && kind == wire.Response:
			r.ack(c, f, p)
		case f.path.brought != none:
			f.send(bytes.Clone(p))
		}
	}
	return true
}

// claimIndex sends data for one of the server's indices through c, wherever it comes from.
func (r *Relay) claimIndex(c *client, index uint32) {
	if old, evicted := c.session.indices.Add(index); evicted {
		r.releaseIndex(c, old)
	}
	r.owners[index] = c
}

func (r *Relay) releaseIndex(c *client, index uint32) {
	if r.owners[index] == c {
		delete(r.owners, index)
	}
}
