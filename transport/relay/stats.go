package relay

import (
	"time"

	"github.com/wgmux/wgmux/transport"
)

// Stats are a relay's gauges, and its counters since it started. They leave
// out what a listener itself turns away; see [transport.RejectCounter].
type Stats struct {
	Clients    int `json:"clients"`    // sockets towards WireGuard
	Unanswered int `json:"unanswered"` // of those, the ones that WireGuard has not answered
	Sessions   int `json:"sessions"`   // of those, the ones that share a secret

	Junk        uint64 `json:"junk"`         // packets that were not plausible
	WrongSecret uint64 `json:"wrong_secret"` // control messages that no secret opens
	WrongKey    uint64 `json:"wrong_key"`    // initiations for another server's key
	Replayed    uint64 `json:"replayed"`     // control messages that had been seen before
	Refused     uint64 `json:"refused"`      // packets of newcomers that found no room or no socket, and initiations over the pace
	// Displaced counts the answered clients that had to go, because their peer
	// or their source held too many sockets.
	Displaced uint64 `json:"displaced"`
	// NoDescriptor counts the sockets that could not be opened for lack of descriptors.
	NoDescriptor uint64 `json:"no_descriptor"`

	Initiations uint64 `json:"initiations"` // forwarded to WireGuard
	Responses   uint64 `json:"responses"`   // from WireGuard
	Cookies     uint64 `json:"cookies"`     // from WireGuard, in place of a response, when it is under load
	// UnknownPeer counts the initiations of sessions whose key is not among
	// [Options.ClientKeys], if there are any. They are forwarded all the same.
	UnknownPeer uint64 `json:"unknown_peer"`
	// Unreachable counts the clients lost because WireGuard's port was closed.
	Unreachable uint64 `json:"unreachable"`
}

// Stats returns the current figures.
func (r *Relay) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.stats
	s.Clients = len(r.clients)
	s.Unanswered = r.unanswered.Len()
	s.Sessions = len(r.sessions)
	s.Junk = r.junk.Load()
	s.WrongSecret = r.wrongSecret.Load()
	s.WrongKey = r.wrongKey.Load()
	return s
}

// Sessions returns how many sessions would end if s were revoked.
func (r *Relay) Sessions(s transport.Secret) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.sessions {
		if c.session.secret.Secret == s {
			n++
		}
	}
	return n
}

// warn logs each message once in ten seconds at most, since strangers can cause these.
func (r *Relay) warn(message string, err error) {
	if now := time.Now(); now.Sub(r.warned[message]) >= 10*time.Second {
		r.warned[message] = now
		r.log.Warn(message, "error", err)
	}
}

// logClient is the one place that logs a client's address. It leaves out
// clients that WireGuard has not answered, so strangers cannot fill the log.
func (r *Relay) logClient(event string, c *client) {
	if !r.logClients || !c.answered() {
		return
	}
	f := c.downlink.Load()
	if f == nil && len(c.flows) > 0 {
		f = c.flows[len(c.flows)-1]
	}
	if f != nil {
		c.address = f.RemoteAddr()
	}
	fields := []any{"address", c.address}
	if c.session != nil {
		fields = append(fields, "key", c.key.String())
	}
	r.log.Info(event, fields...)
}
