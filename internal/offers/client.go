package offers

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

// Options configure a [Client].
type Options struct {
	// Via has the user's URLs, and Own the candidate of each. Those without
	// control=off give the relay's hosts.
	Via []string
	Own []transport.Candidate
	// Hosts are the further hosts that an offer may name.
	Hosts []string
	// AddressKey, if set, is the public key that signs the relay's [Addresses].
	AddressKey transport.Key
	// StateDir, if set, keeps offers for the next start.
	StateDir string
	// LinkMTU, if set, returns the WireGuard interface's MTU, or 0 if unknown.
	LinkMTU func() int
	// Arrange, if set, makes the multiplexer's candidates of the user's and the offered.
	Arrange func([]transport.Candidate) []transport.Candidate
}

// A Client keeps a multiplexer's candidates in step with a relay's offers. Its
// methods may run concurrently, and none but Load and Close waits for the disk, the
// network or the compiler.
type Client struct {
	env     config.Env
	log     *slog.Logger
	options Options
	hosts   hosts
	mtu     int
	store   store

	ctx    context.Context // ends at Close
	stop   context.CancelFunc
	worker sync.WaitGroup
	news   chan struct{}

	// The worker's alone.
	history          history
	addresses        *Addresses // the newest, or nil
	addressesUnsaved bool

	// Only the worker changes learnt, held and pending, so it reads them unlocked.
	mu        sync.Mutex
	mux       *multiplexer.Multiplexer
	announced digest
	interrupt context.CancelFunc // ends the work on an earlier catalogue
	learnt    []*accepted        // from addresses
	held      []*accepted        // by rank
	given     []*accepted        // those of learnt and held that mux has
	pending   []Status           // offers that are on their way, or refused
}

// An accepted offer has passed the policy.
type accepted struct {
	offer
	version   version
	candidate transport.Candidate
	release   func()
	rank      int
	unsaved   []byte // the module, until the store has it
	waits     string // why it is no candidate, if it is none
}

// suffix sets a apart from another candidate of its name.
func (a *accepted) suffix() string {
	if a.Name == "" {
		return "#new" // it is one of the relay's addresses
	}
	return "#offer"
}

// NewClient returns a client that does nothing until Start. It takes no offer
// unless env has trusted keys. Any error is about Options.Hosts.
func NewClient(env *config.Env, o Options) (*Client, error) {
	hosts, err := newHosts(o.Own, o.Via, o.Hosts)
	if err != nil {
		return nil, err
	}
	c := &Client{
		env: *env, log: cmp.Or(env.Logger, slog.New(slog.DiscardHandler)), options: o, hosts: hosts,
		store: storeFor(o.StateDir, env.ServerKey), news: make(chan struct{}, 1), interrupt: func() {},
	}
	c.env.PathMTU = cmp.Or(env.PathMTU, transport.DefaultPathMTU)
	c.mtu = c.env.PathMTU
	if len(env.Modules.Trust) > 0 {
		c.mtu = hosts.mtu(o.Own, c.env.PathMTU)
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c, nil
}

// Enabled reports whether the client takes offers at all.
func (c *Client) Enabled() bool {
	return len(c.env.Modules.Trust) > 0 && c.env.Secret != transport.Secret{}
}

// Start loads the store in the background, and then follows the relay.
func (c *Client) Start() {
	if c.Enabled() || c.TakesAddresses() {
		c.worker.Go(c.work)
	}
}

// Close stops the client, and frees its modules.
func (c *Client) Close() {
	c.stop()
	c.worker.Wait()
	for _, a := range c.held {
		a.release()
	}
}

// Attach makes m the multiplexer to serve, before it has sent anything. It was
// made with Options.Own, and with [Client.OnCatalogue].
func (c *Client) Attach(m *multiplexer.Multiplexer) {
	c.change(func() {
		c.mux = m
		c.given = nil
	})
}

// OnCatalogue is for [multiplexer.Options].
func (c *Client) OnCatalogue(catalogue [32]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.announced = catalogue
	c.interrupt()
	select {
	case c.news <- struct{}{}:
	default:
	}
}

// MTU lowers a multiplexer's MTU to one that leaves room for future offers.
func (c *Client) MTU(current int) int { return min(current, c.mtu) }

// Recheck asks Options.LinkMTU again which offers fit.
func (c *Client) Recheck() { c.change(func() {}) }

// Rearrange calls Options.Arrange again, for when its result has changed.
func (c *Client) Rearrange() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.mux != nil {
		_ = c.mux.SetCandidates(c.candidates()) // as in change
	}
}

// Candidates returns the user's own, the relay's new addresses, and the offers that fit.
func (c *Client) Candidates() []transport.Candidate {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.candidates()
}

func (c *Client) candidates() []transport.Candidate {
	all := slices.Clone(c.options.Own)
	for _, a := range c.given {
		next := a.candidate
		// Under the name of one of the user's, it would take over that one's record.
		for slices.ContainsFunc(all, func(other transport.Candidate) bool { return other.Name == next.Name }) {
			next.Name += a.suffix()
		}
		all = append(all, next)
	}
	if c.options.Arrange != nil {
		return c.options.Arrange(all)
	}
	return all
}

// change makes an edit under the lock, and tells the multiplexer what follows.
func (c *Client) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
	mtu := c.mtu
	if c.options.LinkMTU != nil && len(c.held) > 0 {
		mtu = min(mtu, cmp.Or(c.options.LinkMTU(), mtu))
	}
	fitting := slices.Clone(c.learnt) // a packet that is split beats none
	for _, a := range c.held {
		needs := a.candidate.MTU(c.env.PathMTU)
		waited := a.waits != ""
		a.waits = ""
		if needs >= mtu {
			fitting = append(fitting, a)
			continue
		}
		a.waits = fmt.Sprintf("it needs an MTU of %d or less; set that in WireGuard's config, and name the interface with --interface", needs)
		if !waited {
			c.log.Warn("an offer waits", "offer", a.Name, "reason", a.waits)
		}
	}
	if slices.Equal(fitting, c.given) { // spare a running race its restart
		return
	}
	c.given = fitting
	if c.mux != nil {
		_ = c.mux.SetCandidates(c.candidates()) // they are valid, so it is closed, and another may be attached
	}
}
