package offers

import "slices"

// A State is what has become of an offer.
type State string

// The states.
const (
	Fetching State = "fetching" // its module is on its way
	Accepted State = "accepted" // it is a candidate
	Waits    State = "waits"    // accepted, but too large for the MTU
	Refused  State = "refused"
)

// Status is a snapshot of one offer. It holds no secret.
type Status struct {
	Name    string `json:"name"`
	State   State  `json:"state"`
	Module  string `json:"module,omitempty"`
	Version uint64 `json:"version,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// Status returns the offers that the client holds, and then the others. A name
// is in both parts while its update is on its way, or refused.
func (c *Client) Status() (all []Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range c.held {
		s := Status{a.Name, Accepted, a.version.name, a.version.number, a.waits}
		if a.waits != "" {
			s.State = Waits
		}
		all = append(all, s)
	}
	return append(all, c.pending...)
}

func (c *Client) setPending(name string, state State, reason error) {
	s := Status{Name: name, State: state}
	if reason != nil {
		s.Reason = printable(reason.Error())
	}
	if state == Refused {
		c.log.Warn("refused an offer", "offer", name, "reason", s.Reason)
	}
	c.change(func() {
		c.clearPending(name)
		c.pending = append(c.pending, s)
	})
}

func (c *Client) clearPending(name string) {
	c.pending = slices.DeleteFunc(c.pending, func(s Status) bool { return s.Name == name })
}
