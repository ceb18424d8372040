package multiplexer

import (
	"crypto/sha256"
	"slices"

	"github.com/wgmux/wgmux/firewall"
)

// effects are what the selector wants done, in this order. The order keeps the
// firewall at least as wide as the open sockets.
type effects struct {
	pending bool // there is something new, if only in what takeEffects fills in

	announce  *path  // a commit that the app has yet to hear of
	name      string // of its candidate
	close     []*path
	allow     []firewall.Endpoint
	dial      []*path
	lookUp    []string
	confirmed []*path // to lead to the server
	mtu       int
	catalogue *[sha256.Size]byte // the digest of the relay's; nil until it has told
}

func (e *effects) noteCatalogue(digest [sha256.Size]byte) {
	if e.catalogue == nil || *e.catalogue != digest {
		e.catalogue = new(digest)
		e.pending = true
	}
}

func (e *effects) noteMTU(mtu int) {
	if e.mtu != mtu {
		e.mtu = mtu
		e.pending = true
	}
}

// confirm takes authenticated proof that p's address is the right one for its name.
func (e *effects) confirm(p *path) {
	if p.candidate.host != "" && !p.confirmed {
		p.confirmed = true
		e.confirmed = append(e.confirmed, p)
		e.pending = true
	}
}

// takeEffects hands the work over.
func (s *selector) takeEffects() effects {
	todo := s.effects
	s.effects = effects{catalogue: todo.catalogue, mtu: todo.mtu}
	if todo.announce != nil {
		todo.name = todo.announce.candidate.Name
	}
	todo.allow = s.allowed()
	for _, p := range s.paths.all {
		if p.cancel == nil {
			todo.dial = append(todo.dial, p)
		}
	}
	if p := s.sounding.path; p != nil && p.cancel == nil {
		todo.dial = append(todo.dial, p)
	}
	for _, c := range s.candidates.all {
		if c.lookup == wanted {
			c.lookup = started
			todo.lookUp = append(todo.lookUp, c.host)
		}
	}
	slices.Sort(todo.lookUp)
	todo.lookUp = slices.Compact(todo.lookUp)
	return todo
}
