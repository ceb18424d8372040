package nftables

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/mdlayher/netlink"

	"github.com/wgmux/wgmux/firewall"
)

// A kill switch's table is the prefix and the tunnel's name. A mark's table has
// a name too long to be mistaken for one.
const (
	tablePrefix   = "wgmux-"
	markPrefix    = tablePrefix + "restore-fwmark-"
	maxMarkTables = 64 // for one mark
)

// Repairs are immediate. But against a program that undoes each one, or a
// kernel that refuses them, they slow down after a burst.
const (
	repairBurst = 100 // in a second
	repairPause = 10 * time.Millisecond
	retryPause  = 100 * time.Millisecond
)

// A table is an nftables table that this process owns, and keeps in place.
type table struct {
	name    string
	log     *slog.Logger
	claim   io.Closer
	events  *netlink.Conn
	guarded chan struct{} // closed when guard has returned

	mu     sync.Mutex
	kernel *kernel // nil once closed
	chains []chain
}

func openKillSwitch(o Options) (*table, error) {
	return openTable(tablePrefix+o.Tunnel, killSwitchChains(o, nil), o.Logger)
}

// openMarkTable takes the first free name, since processes may share a mark.
func openMarkTable(mark uint32) (t *table, err error) {
	for n := range maxMarkTables {
		t, err = openTable(fmt.Sprintf("%s%#x-%d", markPrefix, mark, n), markChains(mark), slog.New(slog.DiscardHandler))
		if !errors.Is(err, errOwned) {
			break
		}
	}
	return t, err
}

func openTable(name string, chains []chain, log *slog.Logger) (*table, error) {
	t := &table{name: name, log: log, chains: chains, guarded: make(chan struct{})}
	var err error
	if t.claim, err = claim(name); err != nil {
		return nil, err
	}
	if t.kernel, err = dialKernel(); err != nil {
		t.claim.Close()
		return nil, err
	}
	// Listening comes first, so that no change goes unseen.
	if t.events, err = listen(t.kernel); err == nil {
		if err = t.kernel.replace(name, chains); err == nil {
			go t.keepRepaired()
			return t, nil
		}
		t.events.Close()
	}
	t.kernel.close()
	t.claim.Close()
	return nil, err
}

func (t *table) allow(o Options, allowed []firewall.Endpoint) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.chains = killSwitchChains(o, allowed)
	return t.kernel.replace(t.name, t.chains)
}

func (t *table) repair() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kernel == nil {
		return net.ErrClosed
	}
	return t.kernel.replace(t.name, t.chains)
}

// keepRepaired puts the table back whenever another program may have changed it.
func (t *table) keepRepaired() {
	defer close(t.guarded)
	var since time.Time
	for repairs := 0; ; {
		// An error means that events were lost, or that the table is closed.
		if touched, err := nextChange(t.events, t.name); err == nil && !touched {
			continue
		}
		err := t.repair()
		for tries := 0; err != nil; tries++ {
			if errors.Is(err, net.ErrClosed) {
				return
			} else if tries == 0 {
				t.log.Error("cannot put the firewall rules back, so traffic may leak; still trying", "error", err)
			}
			time.Sleep(retryPause)
			err = t.repair()
		}
		if time.Since(since) > time.Second {
			since = time.Now()
			repairs = 0
			t.log.Warn("another program changed the firewall; put the rules back, but traffic may have leaked meanwhile", "table", t.name)
		}
		repairs++
		if repairs > repairBurst {
			time.Sleep(repairPause)
		}
	}
}

// Close removes the table.
func (t *table) Close() error {
	t.mu.Lock()
	k := t.kernel
	t.kernel = nil
	t.mu.Unlock()
	if k == nil {
		return nil
	}
	defer t.claim.Close()
	defer k.close()
	t.events.Close()
	<-t.guarded
	return k.replace(t.name, nil)
}
