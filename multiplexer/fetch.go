package multiplexer

import (
	"context"
	"crypto/sha256"
	"errors"
	"net"
	"slices"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/fetch"
)

// Fetch returns something that the relay has published, by its SHA-256, unless
// it is longer than limit bytes. It needs a secret. The transfer is paced, runs
// only while a healthy path to a wgmux relay is in use, and goes on across
// losses and moves until ctx ends. Calls take turns.
func (m *Multiplexer) Fetch(ctx context.Context, digest [sha256.Size]byte, limit int) ([]byte, error) {
	s := &m.selector
	if s.session.box == nil {
		return nil, errors.New("multiplexer: Fetch needs Options.Secret")
	}
	t := &transfer{Transfer: fetch.New(digest, limit), done: make(chan error, 1)}
	m.report(func() { s.transfers = append(s.transfers, t) })
	select {
	case err := <-t.done:
		if err != nil {
			return nil, err
		}
		return t.Result()
	case <-m.ctx.Done():
		return nil, net.ErrClosed
	case <-ctx.Done():
		m.report(func() { s.endTransfer(t, ctx.Err()) })
		return nil, ctx.Err()
	}
}

// A transfer is a call of Fetch.
type transfer struct {
	*fetch.Transfer
	done chan error
}

func (s *selector) nextChunk() decision {
	if len(s.transfers) == 0 || s.state != connected || !s.current.downlink {
		return decision{}
	}
	return decision{action: askForChunk, at: s.transfers[0].AskAt(s.current.forFetch())}
}

func (p *path) forFetch() fetch.Path {
	return fetch.Path{ID: p.id, RoundTrip: p.probes.RoundTrip(), Timeout: p.probes.Timeout()}
}

func (s *selector) askForChunk() {
	p := s.current
	t := s.transfers[0]
	offset, lostTwice := t.Ask(p.forFetch(), s.now)
	if lostTwice && p.probes.Misses() == 0 {
		s.sendJoin(p, anySize) // is the path still there?
	}
	request := s.session.newMessage(control.Fetch, p.id)
	request.Digest = t.Digest()
	request.Offset = offset
	s.sendControl(p, request, 112+s.dice.IntN(64))
}

func (s *selector) takeChunk(chunk control.Message) {
	if len(s.transfers) == 0 {
		return
	}
	t := s.transfers[0]
	if ended, err := t.Take(chunk, s.now); ended {
		s.endTransfer(t, err)
	}
}

func (s *selector) endTransfer(t *transfer, err error) {
	if i := slices.Index(s.transfers, t); i >= 0 {
		s.transfers = slices.Delete(s.transfers, i, i+1)
		t.done <- err
	}
}
