package engine

import (
	"net"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

// Open returns a new multiplexer to carry the tunnel, and makes it the current
// one. The hook, which may be nil, sees each socket before that of the settings.
func (e *Engine) Open(hook bypass.Hook) (transport.ObfuscatedTransport, error) {
	o := e.options
	o.Bypass = bypass.Join(hook, o.Bypass)
	o.Firewall = e.firewall.Hook()
	o.OnCatalogue = e.offers.OnCatalogue
	o.WatchNetwork = true

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.open == nil {
		return nil, net.ErrClosed
	}
	m, err := multiplexer.New(e.translated(e.candidates), o)
	if err != nil {
		return nil, err
	}
	e.open[m] = true
	e.offers.Attach(m)
	e.current.Store(m)
	return tracked{m, e}, nil
}

// A tracked multiplexer is forgotten as it closes, since a device asks for a
// new one each time it comes up.
type tracked struct {
	*multiplexer.Multiplexer
	engine *Engine
}

func (t tracked) Close() error {
	err := t.Multiplexer.Close()
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	delete(t.engine.open, t.Multiplexer)
	return err
}

// Spare returns a multiplexer for side paths, which the caller closes. It has
// the engine's resolvers and firewall, and hook as its only bypass.
func (e *Engine) Spare(hook bypass.Hook) (*multiplexer.Multiplexer, error) {
	o := e.options
	o.Bypass = hook
	o.Firewall = e.firewall.Hook()
	return multiplexer.New(e.translated(e.candidates), o)
}
