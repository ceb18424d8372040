package offers

// Load takes the stored addresses and offers and waits for that, in place of [Client.Start].
func (c *Client) Load() {
	c.loadAddresses()
	if c.Enabled() {
		c.load()
	}
}

// load checks each stored offer as if it were new, but for its age: when a
// full disk has kept a newer version out, the older is all that may connect.
func (c *Client) load() {
	stored := c.store.read()
	c.history = stored.history
	for _, err := range stored.damaged {
		c.log.Warn("skipping a damaged part of the stored offers", "error", err)
	}
	for _, r := range stored.records[:min(len(stored.records), 2*maxOffers)] {
		if c.ctx.Err() != nil {
			return
		}
		if a, err := c.restore(r.offer); err != nil {
			c.setPending(r.Name, Refused, err)
		} else {
			c.hold(a, r.Rank)
			c.log.Debug("loaded a stored offer", "offer", a.Name)
		}
	}
}

func (c *Client) restore(o offer) (*accepted, error) {
	var code []byte
	s, err := c.screen(o, nil)
	if err == nil && o.hasModule() {
		code, err = c.store.module(o.Module)
	}
	if err != nil {
		return nil, err
	}
	return c.build(s, code, nil)
}
