package resolve

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/wgmux/wgmux/firewall"
)

// A failed withdrawal is repeated this often, a second apart, and then left to
// the next look-up. A Resolver has no Close that could end it.
const withdrawRetries = 10

// A gate holds the firewall open towards DNS servers while look-ups run.
type gate struct {
	hook firewall.Hook
	log  *slog.Logger

	mu      sync.Mutex
	lookups int
	allowed []firewall.Endpoint
	dirty   bool // the firewall may allow something
}

func (g *gate) beginLookup() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lookups++
}

// allow is called between beginLookup and endLookup.
func (g *gate) allow(e firewall.Endpoint) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hook == nil || slices.Contains(g.allowed, e) {
		return nil
	}
	g.dirty = true
	if err := g.hook(append(slices.Clone(g.allowed), e)); err != nil {
		return fmt.Errorf("firewall: %w", err)
	}
	g.allowed = append(g.allowed, e)
	return nil
}

func (g *gate) endLookup() {
	g.mu.Lock()
	g.lookups--
	g.mu.Unlock()
	g.withdraw(withdrawRetries)
}

func (g *gate) withdraw(retries int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lookups > 0 || !g.dirty {
		return
	}
	err := g.hook(nil)
	g.allowed = nil
	g.dirty = err != nil
	if err == nil {
		return
	}
	if retries == withdrawRetries {
		g.log.Warn("cannot close the firewall to DNS servers", "error", err)
	}
	if retries > 0 {
		time.AfterFunc(time.Second, func() { g.withdraw(retries - 1) })
	}
}
