package relay

import (
	"time"

	"github.com/wgmux/wgmux/internal/wg/wire"
)

// answerCookie stands in for a client that cannot be sent the cookie reply: its
// flow needs its key, which only WireGuard's response will show. The client has
// not shown its address this way, so these are paced like any flood.
func (r *Relay) answerCookie(c *client, reply []byte) {
	if c.unproven == nil {
		return
	}
	again := wire.AnswerCookie(r.keys.Load().serverKey, c.unproven, reply)
	if again == nil {
		return
	}
	c.unproven = nil
	now := time.Now()
	if !r.retryShare.allows(now, c.ignored) {
		r.stats.Refused++
		return
	}
	r.retryShare.charge(now)
	c.send(again)
}
