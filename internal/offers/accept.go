package offers

import (
	"cmp"
	"errors"
	"slices"

	"github.com/wgmux/wgmux/internal/config"
)

// A screened offer has passed all of the policy that needs no module.
type screened struct {
	offer
	url  config.Offer
	host host
}

func (c *Client) screen(o offer, past history) (s screened, err error) {
	s.offer = o
	if s.url, err = config.ParseOffer(o.URL); err != nil {
		return s, err
	}
	if s.host, err = c.hosts.admit(s.url); err != nil {
		return s, err
	}
	switch {
	case s.url.NeedsModule && !o.hasModule():
		return s, errors.New("it names no module")
	case !s.url.NeedsModule && o.hasModule():
		return s, errors.New("it names a module that its scheme has no use for")
	case o.hasModule():
		return s, o.checkClaim(c.env.Modules.Trust, past)
	}
	return s, nil
}

// build applies the rest of the policy, and only then compiles.
func (c *Client) build(s screened, code []byte, past history) (a *accepted, err error) {
	a = &accepted{offer: s.offer}
	if trust := c.env.Modules.Trust; s.hasModule() {
		if a.version, err = s.verify(code, trust); err != nil {
			return nil, err
		}
		if err := past.admit(a.version, trust); err != nil {
			return nil, err
		}
	}
	if a.candidate, a.release, err = s.url.Candidate(&c.env, s.host.name, code, []byte(s.Signature)); err != nil {
		return nil, err
	}
	a.candidate.Name = s.Name
	a.candidate.Device = s.host.device
	if s.hasModule() {
		c.history.add(a.version)
	}
	return a, nil
}

// hold makes a a candidate, in place of any other of its name.
func (c *Client) hold(a *accepted, rank int) {
	old := c.find(a.Name)
	c.change(func() {
		c.clearPending(a.Name)
		a.rank = rank
		c.held = append(slices.DeleteFunc(c.held, func(other *accepted) bool { return other == old }), a)
		slices.SortStableFunc(c.held, func(a, b *accepted) int { return cmp.Compare(a.rank, b.rank) })
	})
	if old != nil && old != a {
		old.release()
	}
}

func (c *Client) drop(a *accepted) {
	c.change(func() { c.held = slices.DeleteFunc(c.held, func(other *accepted) bool { return other == a }) })
	a.release()
}

func (c *Client) find(name string) *accepted {
	if i := slices.IndexFunc(c.held, func(a *accepted) bool { return a.Name == name }); i >= 0 {
		return c.held[i]
	}
	return nil
}
