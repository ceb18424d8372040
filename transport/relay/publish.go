package relay

import (
	"crypto/sha256"

	"github.com/wgmux/wgmux/internal/session/control"
)

// Publish replaces what clients with a session can fetch, each item by its
// SHA-256. They learn the catalogue's digest at once and from every ack, so it
// should name the rest. One that has had no handshake for five minutes learns it
// after its next. An empty catalogue withdraws everything. The relay keeps the
// slices, which must not change, and reads nothing in them.
func (r *Relay) Publish(catalogue []byte, rest ...[]byte) {
	var digest [sha256.Size]byte
	published := map[[sha256.Size]byte][]byte{}
	if len(catalogue) > 0 {
		digest = sha256.Sum256(catalogue)
		published[digest] = catalogue
		for _, item := range rest {
			published[sha256.Sum256(item)] = item
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	changed := digest != r.catalogue
	r.catalogue = digest
	r.published = published
	if changed {
		for _, c := range r.sessions {
			r.notify(c)
		}
	}
}

// catalogueFor returns the digest that c may know, without which it can fetch
// nothing. Probes alone keep a session alive, so a peer that has been removed
// from WireGuard would otherwise learn each new address for good.
func (r *Relay) catalogueFor(c *client) [sha256.Size]byte {
	if c.getsNews() {
		c.session.told = r.catalogue
	}
	return c.session.told
}

func (c *client) getsNews() bool { return c.answered() && c.unheard < idleSweeps }

// notify spares an idle client the wait for its next probe.
func (r *Relay) notify(c *client) {
	f := c.downlink.Load()
	if f == nil || !f.path.notices || !c.getsNews() {
		return
	}
	s := c.session
	s.sent++
	notice := control.Message{Kind: control.Notice, Session: s.id, Path: f.path.id, Seq: s.sent}
	f.send(s.seal(notice, control.MinJoin+r.random.IntN(128)))
}

// fetch answers only on the downlink. That address has echoed a challenge, so
// the larger answer cannot be aimed at a stranger.
func (r *Relay) fetch(f *flow, m control.Message) {
	c := f.client.Load()
	inSession := c != nil && c == r.sessions[m.Session]
	if !inSession || c.downlink.Load() != f || !c.answered() {
		return
	}
	s := c.session
	if !s.acceptSeq(m.Seq) {
		r.stats.Replayed++
		return
	}
	item := r.published[m.Digest]
	data := item[min(int64(m.Offset), int64(len(item))):]
	s.sent++
	f.send(s.seal(control.Message{
		Kind: control.Chunk, Session: s.id, Path: f.path.id, Seq: s.sent,
		Digest: m.Digest, Offset: m.Offset, Total: uint32(len(item)), Data: data[:min(len(data), control.ChunkSize)],
	}, 0))
}
