package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/multiplexer/client"
)

func TestLookupTakesThePlaceOfDNS(t *testing.T) {
	u := newUser(t)
	address := netip.MustParseAddrPort(strings.TrimPrefix(u.vps.websocket.Name, "ws://"))
	u.link.Via = []string{strings.Replace(u.vps.websocket.Name, "127.0.0.1", "relay.test", 1)}
	var online atomic.Bool
	o := client.Options{
		StateDir: t.TempDir(),
		Lookup: func(_ context.Context, host string) ([]netip.Addr, error) {
			if !online.Load() || host != "relay.test" {
				return nil, errors.New("the app's resolver is offline")
			}
			return []netip.Addr{address.Addr()}, nil
		},
		// A query of the client's own would have to pass here first.
		Firewall: func(allowed []firewall.Endpoint) error {
			if slices.ContainsFunc(allowed, func(e firewall.Endpoint) bool { return e.Addr != address }) {
				t.Errorf("the firewall is to allow %v", allowed)
				return errors.New("only the relay is allowed")
			}
			return nil
		},
	}

	c := u.newClient(o)
	wg := u.newDevice(c)
	testenv.Check(t, wg.IpcSet(fmt.Sprintf("public_key=%x\npersistent_keepalive_interval=25\n", u.vps.Key[:]))) // so it sends
	told := func() bool { return strings.Contains(c.Status().Candidates[0].Error, "the app's resolver is offline") }
	for deadline := time.Now().Add(time.Minute); !told(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the failure is not in the status: %+v", c.Status())
		}
	}
	online.Store(true)
	c.NetworkChanged()
	u.echo(wg)
	wg.Close()
	c.Close()

	// The stored answer serves while Lookup fails.
	online.Store(false)
	time.Sleep(25 * time.Millisecond) // the server takes one handshake in 20 ms
	u.echo(u.newDevice(u.newClient(o)))
}
