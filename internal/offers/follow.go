package offers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wgmux/wgmux/multiplexer"
)

// The pause before another try, after a failed transfer or save.
const (
	firstRetry = 2 * time.Second
	lastRetry  = 10 * time.Minute
)

// work does everything slow, one thing at a time.
func (c *Client) work() {
	c.Load()
	var retry <-chan time.Time
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		select {
		case <-c.ctx.Done():
			return
		case <-c.news:
			pause = firstRetry
		case <-retry:
		}
		ctx, cancel := context.WithCancel(c.ctx)
		c.mu.Lock()
		mux := c.mux
		announced := c.announced
		c.interrupt = cancel
		c.mu.Unlock()

		retry = nil
		if err := c.follow(ctx, mux, announced); err != nil && ctx.Err() == nil {
			c.log.Warn("will try the relay's offers again", "in", pause, "error", err)
			retry = time.After(pause)
		}
		cancel()
	}
}

// follow acts on one catalogue. It returns only errors that may pass.
func (c *Client) follow(ctx context.Context, mux *multiplexer.Multiplexer, announced digest) error {
	var fetched catalogue
	if announced != (digest{}) {
		data, err := mux.Fetch(ctx, announced, maxCatalogue)
		if err != nil {
			return fmt.Errorf("fetching the catalogue: %w", err)
		}
		if fetched, err = parseCatalogue(data); err != nil {
			c.log.Warn("ignoring the relay's catalogue, and keeping earlier offers", "error", err)
			return nil
		}
	}
	c.learn(fetched.Addresses)
	unsaved := c.saveAddresses()
	if !c.Enabled() {
		return unsaved
	}
	return errors.Join(unsaved, c.followOffers(ctx, mux, fetched.Offers))
}

func (c *Client) followOffers(ctx context.Context, mux *multiplexer.Multiplexer, offers []offer) error {
	c.change(func() { c.pending = nil })
	// Withdrawing comes last, since the old offer may be what carries the new.
	// But catalogues that are never finished must not pile up.
	if len(c.held) > maxOffers {
		c.withdraw(offers)
	}
	var unfetched, unsaved error
	for rank, o := range offers {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := c.take(ctx, mux, o, rank); err != nil {
			unfetched = fmt.Errorf("fetching the module of %s: %w", o.Name, err)
		}
		unsaved = errors.Join(unsaved, c.save(o.Name))
	}
	if unfetched == nil {
		c.withdraw(offers)
	}
	return errors.Join(unfetched, unsaved)
}

// take fails only if the transfer does. A refusal is no failure, and leaves an
// earlier offer of that name in place.
func (c *Client) take(ctx context.Context, mux *multiplexer.Multiplexer, o offer, rank int) error {
	if a := c.find(o.Name); a != nil && a.offer == o {
		c.hold(a, rank)
		return nil
	}
	var a *accepted
	var code []byte
	s, refusal := c.screen(o, c.history)
	if refusal == nil && o.hasModule() {
		var err error
		if code, err = c.obtain(ctx, mux, o); err != nil {
			return err
		}
	}
	if refusal == nil {
		a, refusal = c.build(s, code, c.history)
	}
	if refusal != nil {
		c.setPending(o.Name, Refused, refusal)
		return nil
	}
	a.unsaved = code
	c.hold(a, rank)
	c.log.Info("accepted an offer", "offer", a.Name)
	if c.store == "" {
		c.log.Warn("the offer will not outlast this process; give --state-dir", "offer", a.Name)
	}
	return nil
}

// obtain fetches o's module, unless the client has it.
func (c *Client) obtain(ctx context.Context, mux *multiplexer.Multiplexer, o offer) ([]byte, error) {
	for _, a := range c.held {
		if a.Module == o.Module && a.unsaved != nil {
			return a.unsaved, nil
		}
	}
	if code, err := c.store.module(o.Module); err == nil {
		return code, nil
	}
	c.setPending(o.Name, Fetching, nil)
	code, err := mux.Fetch(ctx, o.Module, maxModule)
	if err != nil {
		c.setPending(o.Name, Fetching, err)
	}
	return code, err
}

func (c *Client) save(name string) error {
	a := c.find(name)
	if a == nil || c.store == "" {
		return nil
	}
	if err := c.store.save(a.offer, a.rank, a.version, a.unsaved); err != nil {
		return fmt.Errorf("%s is in use, but not stored: %w", name, err)
	}
	a.unsaved = nil
	return nil
}

// withdraw drops what is not among offers, and modules that have been superseded.
func (c *Client) withdraw(offers []offer) {
	var superseded []offer
	for _, a := range slices.Clone(c.held) {
		if indexOf(offers, a.Name) < 0 {
			c.drop(a)
			c.log.Info("the relay has withdrawn an offer", "offer", a.Name)
		} else if err := c.history.admit(a.version, c.env.Modules.Trust); a.hasModule() && err != nil {
			c.drop(a)
			c.setPending(a.Name, Refused, err)
			superseded = append(superseded, a.offer)
		}
	}
	err := c.store.sweep(func(o offer) bool { return indexOf(offers, o.Name) >= 0 && !slices.Contains(superseded, o) })
	if err != nil {
		c.log.Warn("cannot remove withdrawn offers from the store", "error", err)
	}
}
