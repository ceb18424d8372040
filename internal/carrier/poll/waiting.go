package poll

import (
	"slices"
	"time"
)

// wait keeps a request until there are packets for it, or newer ones need its
// place, so that the client has a connection to send on. It returns for how long.
func (s *session) wait(gone <-chan struct{}, t Ticket) time.Duration {
	turn := s.queue(t.Keep)
	if turn == nil {
		return 0
	}
	start := time.Now()
	limit := time.NewTimer(t.Hold)
	defer limit.Stop()
	select {
	case <-turn:
		return time.Since(start)
	case <-limit.C:
	case <-gone:
	case <-s.ended:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = slices.DeleteFunc(s.waiting, func(other chan struct{}) bool { return other == turn })
	return time.Since(start)
}

// queue returns nil if there are packets already.
func (s *session) queue(keep int) chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outbox.Pending() && len(s.waiting) == 0 {
		return nil
	}
	turn := make(chan struct{})
	s.waiting = append(s.waiting, turn)
	for len(s.waiting) > keep {
		s.answerOldest()
	}
	return turn
}

// wake has a request answered, if packets wait for one.
func (s *session) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outbox.Pending() && len(s.waiting) > 0 {
		s.answerOldest()
	}
}

func (s *session) answerOldest() {
	close(s.waiting[0])
	s.waiting = slices.Delete(s.waiting, 0, 1)
}
