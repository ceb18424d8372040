package wire

import "slices"

// Indices are the receiver indices that one peer may be using. WireGuard holds
// three keys at most: the previous, the current and the next.
type Indices []uint32

// Add notes an index, and returns the oldest one if that had to make room.
func (s *Indices) Add(index uint32) (oldest uint32, evicted bool) {
	if slices.Contains(*s, index) {
		return 0, false
	}
	if len(*s) == 3 {
		oldest = (*s)[0]
		evicted = true
		*s = slices.Delete(*s, 0, 1)
	}
	*s = append(*s, index)
	return oldest, evicted
}
