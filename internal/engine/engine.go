// Package engine assembles a client: candidates from URLs, the relay's offers,
// and the multiplexers that race both.
//
// An [Engine] is the inside of a Client of package multiplexer/client, and one
// converts to the other. So the commands run on the type that apps use, while
// the settings and methods that only they need stay out of the public API.
package engine

import (
	"errors"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/offers"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

// Settings are what an [Engine] needs besides its keys.
type Settings struct {
	// Via has the candidates' URLs, in order of preference.
	Via []string
	// OfferHosts are the further hosts that an offer may name.
	OfferHosts []string
	// AddressKey, if set, verifies the URLs that the relay adds to Via.
	AddressKey transport.Key
	Uplinks    Uplinks
	Upstream   Upstream
	// LinkMTU, if set, returns the WireGuard interface's MTU, or 0 if unknown.
	LinkMTU func() int
	// Options are for each multiplexer. New fills in the keys, the secret, the
	// path MTU and the logger.
	Options multiplexer.Options
}

// An Engine makes multiplexers, and keeps the newest in step with the relay's
// offers. Its methods may run concurrently.
type Engine struct {
	env        *config.Env
	candidates []transport.Candidate
	options    multiplexer.Options
	firewall   *firewall.Shared
	offers     *offers.Client
	current    atomic.Pointer[multiplexer.Multiplexer]
	nat64      atomic.Pointer[netip.Prefix]
	closing    sync.Once

	mu   sync.Mutex
	open map[*multiplexer.Multiplexer]bool // nil once closed
}

// New opens no socket, and does not start the offers. It takes over env, which
// has one client key and a logger. Its errors are those of package usage.
func New(env *config.Env, s Settings) (*Engine, error) {
	e := &Engine{
		env:      env,
		options:  s.Options,
		firewall: firewall.Share(s.Options.Firewall),
		open:     map[*multiplexer.Multiplexer]bool{},
	}
	e.nat64.Store(new(netip.Prefix))
	e.options.ClientKey = env.ClientKeys[0]
	e.options.ServerKey = env.ServerKey
	e.options.Secret = env.Secret
	e.options.PathMTU = env.PathMTU
	e.options.Logger = env.Logger
	if err := e.assemble(s); err != nil {
		env.Close()
		return nil, err
	}
	return e, nil
}

func (e *Engine) assemble(s Settings) error {
	own, err := e.env.Candidates(s.Via)
	if err != nil {
		return usage.Bad("via", "%w", err)
	}
	if err := checkMode(e.options, own); err != nil {
		return err
	}
	if err := s.Upstream.check(own, e.env.Logger); err != nil {
		return err
	}
	arrange := func(all []transport.Candidate) []transport.Candidate { return s.Uplinks.spread(s.Upstream.route(all)) }
	e.candidates = arrange(own)
	e.offers, err = offers.NewClient(e.env, offers.Options{
		Via: s.Via, AddressKey: s.AddressKey, Own: own, Hosts: s.OfferHosts, StateDir: e.options.StateDir, LinkMTU: s.LinkMTU,
		Arrange: func(all []transport.Candidate) []transport.Candidate { return e.translated(arrange(all)) },
	})
	if err == nil && len(s.OfferHosts) > 0 && !e.offers.Enabled() {
		err = errors.New("a client takes offers only with --trust and --secret-file; give those too")
	}
	if err != nil {
		return usage.Bad("offer-host", "%w", err)
	}

	// A closed multiplexer checks the candidates, and gives Status something to
	// show. With a resolver named, it does not ask the system for one.
	idle, err := multiplexer.New(e.candidates, multiplexer.Options{
		ClientKey: e.options.ClientKey, PathMTU: e.options.PathMTU, Resolvers: make([]netip.AddrPort, 1),
	})
	if err != nil {
		return usage.Bad("via", "%w", err)
	}
	idle.Close()
	e.current.Store(idle)
	return nil
}

// Current returns the multiplexer that was opened last, which may be closed by
// now. Before the first, it returns a closed one.
func (e *Engine) Current() *multiplexer.Multiplexer { return e.current.Load() }

// Offers returns the follower of the relay's offers.
func (e *Engine) Offers() *offers.Client { return e.offers }

// Logger returns the one that New was given.
func (e *Engine) Logger() *slog.Logger { return e.env.Logger }

// Close closes the multiplexers that Open has made, and frees the modules. It
// may be called again.
func (e *Engine) Close() {
	e.closing.Do(func() {
		e.mu.Lock()
		open := e.open
		e.open = nil
		e.mu.Unlock()
		for m := range open {
			m.Close()
		}
		e.offers.Close()
		e.env.Close()
	})
}
