package multiplexer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

const (
	// A transfer keeps few chunks in flight, and fewer once they queue up, so
	// that the tunnel's own traffic hardly notices. Loss alone does not slow it.
	minWindow   = 2
	maxWindow   = 32
	targetQueue = 25 * time.Millisecond
	minChunkGap = time.Millisecond // 8 Mbit/s
)

// Fetch returns something that the relay has published, by its SHA-256, unless
// it is longer than limit bytes. It needs a secret. The transfer is paced, runs
// only while a healthy path to a wgmux relay is in use, and goes on across
// losses and moves until ctx ends. Calls take turns.
func (m *Multiplexer) Fetch(ctx context.Context, digest [sha256.Size]byte, limit int) ([]byte, error) {
	if m.machine.box == nil {
		return nil, errors.New("multiplexer: Fetch needs Options.Secret")
	}
	t := &transfer{digest: digest, limit: limit, window: minWindow, done: make(chan error, 1)}
	if !m.enter() {
		return nil, net.ErrClosed
	}
	m.machine.transfers = append(m.machine.transfers, t)
	m.leave()
	var err error
	select {
	case err = <-t.done:
		if err == nil && sha256.Sum256(t.data) != digest {
			err = errors.New("what the relay sent does not match its digest")
		}
	case <-m.ctx.Done():
		err = net.ErrClosed
	case <-ctx.Done():
		if err = ctx.Err(); m.enter() {
			m.machine.endTransfer(t, err)
			m.leave()
		}
	}
	if err != nil {
		return nil, err
	}
	return t.data, nil
}

// A transfer asks for one chunk after another, and again for those that are lost.
type transfer struct {
	digest [sha256.Size]byte
	limit  int
	done   chan error

	data     []byte // nil until the first chunk has told the length
	next     int    // the first offset never asked for
	requests []request
	lastAsk  time.Time

	window   float64
	path     *path // that the round trips are of
	rtt, low time.Duration
}

type request struct {
	offset int
	asked  time.Time
	again  bool // so its answer measures nothing
}

func (m *machine) endTransfer(t *transfer, err error) {
	if i := slices.Index(m.transfers, t); i >= 0 {
		m.transfers = slices.Delete(m.transfers, i, i+1)
		t.done <- err
	}
}

// pull sends the next request, if one is due.
func (m *machine) pull() {
	p := m.current
	if len(m.transfers) == 0 || p == nil || !p.downlink || m.race != nil {
		return
	}
	t := m.transfers[0]
	if t.path != p {
		t.path, t.window, t.rtt, t.low = p, minWindow, p.rtts[0], p.rtts[0]
	}
	gap := max(minChunkGap, time.Duration(float64(t.rtt)/t.window))
	if !t.lastAsk.IsZero() && !m.after(t.lastAsk, gap) {
		return
	}
	var r request
	switch {
	case len(t.requests) > 0 && m.after(t.requests[0].asked, max(2*t.rtt, p.timeout())):
		r, t.requests = t.requests[0], t.requests[1:]
		if r.again && p.misses == 0 {
			m.sendJoin(p, 0) // lost twice: is the path still there?
		}
		r.again = true
	case len(t.requests) < int(t.window) && t.next < max(len(t.data), 1):
		r.offset, t.next = t.next, t.next+control.ChunkSize
	default:
		return
	}
	r.asked, t.lastAsk = m.now, m.now
	t.requests = append(t.requests, r)
	m.join.Seq++
	m.sendBatch(p, [][]byte{m.box.Seal(control.Message{
		Kind: control.Fetch, Session: m.join.Session, Path: p.id, Seq: m.join.Seq, Digest: t.digest, Offset: uint32(r.offset),
	}, 112+m.random.IntN(64))})
	m.due(m.now.Add(gap))
}

func (m *machine) takeChunk(chunk control.Message) {
	if len(m.transfers) == 0 || m.transfers[0].digest != chunk.Digest {
		return
	}
	t := m.transfers[0]
	i := slices.IndexFunc(t.requests, func(r request) bool { return r.offset == int(chunk.Offset) })
	switch {
	case i < 0:
		return
	case chunk.Total == 0:
		m.endTransfer(t, errors.New("the relay no longer has it"))
		return
	case int64(chunk.Total) > int64(t.limit):
		m.endTransfer(t, fmt.Errorf("it has %d bytes, and the limit is %d", chunk.Total, t.limit))
		return
	case t.data == nil:
		t.data = make([]byte, chunk.Total)
	}
	r := t.requests[i]
	t.requests = slices.Delete(t.requests, i, i+1)
	copy(t.data[r.offset:], chunk.Data) // the digest will tell if that was right
	if !r.again {
		t.rtt = m.now.Sub(r.asked)
		if t.low = min(t.low, t.rtt); t.rtt-t.low < targetQueue {
			t.window = min(t.window+0.5, maxWindow)
		} else {
			t.window = max(t.window-0.5, minWindow)
		}
	}
	if len(t.requests) == 0 && t.next >= len(t.data) {
		m.endTransfer(t, nil)
	}
}
