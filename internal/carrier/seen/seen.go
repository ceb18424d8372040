// Package seen lets a listener tell a client's opening from a replay of it.
package seen

import "sync"

// A Set remembers from one to two generations.
const generation = 1 << 15

// An ID is the start of an opening's random bytes.
type ID [16]byte

// A Set has the newest openings. Add only authentic ones, or a stranger could
// make it forget. The zero value is empty, and calls may run concurrently.
type Set struct {
	mu           sync.Mutex
	newer, older map[ID]struct{}
}

// Add reports whether id is new.
func (s *Set) Add(id ID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, inNewer := s.newer[id]
	_, inOlder := s.older[id]
	if inNewer || inOlder {
		return false
	}
	if s.newer == nil || len(s.newer) == generation {
		s.older = s.newer
		s.newer = map[ID]struct{}{}
	}
	s.newer[id] = struct{}{}
	return true
}
