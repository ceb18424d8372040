// Package secrets keeps what a server derives from each of its secrets, while
// those come and go.
package secrets

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/wgmux/wgmux/transport"
)

// A Set holds a T for each secret. The zero value is empty. Its methods may
// run concurrently.
type Set[T any] struct {
	changing sync.Mutex
	entries  atomic.Pointer[[]*Entry[T]]
}

// An Entry stays the same for as long as its secret is in the set.
type Entry[T any] struct {
	Secret transport.Secret
	Value  T

	life   context.Context
	revoke context.CancelFunc
}

// All returns the entries in the order given to Replace. It takes no lock.
func (s *Set[T]) All() []*Entry[T] {
	if entries := s.entries.Load(); entries != nil {
		return *entries
	}
	return nil
}

// Replace makes secrets the members, less any that is zero, and revokes the rest.
func (s *Set[T]) Replace(secrets []transport.Secret, derive func(transport.Secret) T) {
	s.changing.Lock()
	defer s.changing.Unlock()
	old := s.All()
	var next []*Entry[T]
	for _, secret := range secrets {
		if secret == (transport.Secret{}) || find(next, secret) != nil {
			continue
		}
		e := find(old, secret)
		if e == nil {
			e = &Entry[T]{Secret: secret, Value: derive(secret)}
			e.life, e.revoke = context.WithCancel(context.Background())
		}
		next = append(next, e)
	}
	s.entries.Store(&next)
	for _, e := range old {
		if !slices.Contains(next, e) {
			e.revoke()
		}
	}
}

func find[T any](entries []*Entry[T], secret transport.Secret) *Entry[T] {
	for _, e := range entries {
		if e.Secret == secret {
			return e
		}
	}
	return nil
}

// Revoked reports whether e has left its set.
func (e *Entry[T]) Revoked() bool { return e.life.Err() != nil }

// OnRevoke runs f in a goroutine once e has left its set, unless stop comes first.
func (e *Entry[T]) OnRevoke(f func()) (stop func() bool) { return context.AfterFunc(e.life, f) }
