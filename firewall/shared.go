package firewall

import (
	"cmp"
	"slices"
	"sync"
)

// Shared lets several users, such as one multiplexer for each peer, drive one
// firewall. The firewall allows the union of what they ask for.
type Shared struct {
	hook Hook

	mu   sync.Mutex
	sets map[*member][]Endpoint
}

// A member has a size so that each one has an address of its own.
type member struct{ _ byte }

// Share returns a Shared that drives hook.
func Share(hook Hook) *Shared {
	return &Shared{hook: hook, sets: map[*member][]Endpoint{}}
}

// Hook returns the hook for one more user, who leaves by allowing nothing.
func (s *Shared) Hook() Hook {
	m := new(member)
	return func(allowed []Endpoint) error { return s.replace(m, allowed) }
}

func (s *Shared) replace(m *member, allowed []Endpoint) error {
	if s.hook == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.sets[m]
	s.store(m, slices.Clone(allowed))
	var union []Endpoint
	for _, set := range s.sets {
		union = append(union, set...)
	}
	slices.SortFunc(union, func(a, b Endpoint) int {
		return cmp.Or(a.Addr.Compare(b.Addr), cmp.Compare(a.Protocol, b.Protocol))
	})
	err := s.hook(slices.Compact(union))
	if err != nil {
		// What was refused must not ride in on another user's call, and what
		// was given up must not come back.
		s.store(m, slices.DeleteFunc(before, func(e Endpoint) bool { return !slices.Contains(allowed, e) }))
	}
	return err
}

func (s *Shared) store(m *member, set []Endpoint) {
	if len(set) == 0 {
		delete(s.sets, m)
		return
	}
	s.sets[m] = set
}
