package client_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/offers"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/multiplexer/client"
	"github.com/wgmux/wgmux/transport"
)

var trustKey = "RWQ" + strings.Repeat("A", 53)

// A user has a key, and the link of a VPS that knows it.
type user struct {
	wgstack.Identity
	t    *testing.T
	vps  *vps
	link client.Link
}

func newUser(t *testing.T) *user {
	u := &user{Identity: wgstack.NewIdentity(2), t: t}
	u.vps = startVPS(u.Key)
	t.Cleanup(u.vps.stop)
	u.link = testenv.Must(client.ParseLink(u.vps.link))
	return u
}

func (u *user) newClient(o client.Options) *client.Client {
	o.ClientKey = u.Key
	c, err := client.New(u.link, o)
	testenv.Check(u.t, err)
	u.t.Cleanup(func() { c.Close() })
	return c
}

func (u *user) newDevice(c *client.Client) *wgstack.Host {
	wg, err := wgstack.NewHost(u.Identity, c.Bind(), c.MTU())
	testenv.Check(u.t, err)
	u.t.Cleanup(wg.Close)
	testenv.Check(u.t, wg.AddPeer(u.vps.Identity, "192.0.2.1:1"))
	return wg
}

func (u *user) echo(wg *wgstack.Host) {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(u.t.Context(), time.Minute)
	defer cancel()
	testenv.Check(u.t, wg.Echo(ctx, u.vps.Identity, 50_000))
}

func TestOffersAreTakenAndOutlastTheClient(t *testing.T) {
	u := newUser(t)
	offered := u.vps.serve("veil").Name
	published, err := offers.Gather(u.vps.env, []string{offered + "#offered"}, []string{offered}, nil)
	testenv.Check(t, err)
	u.vps.relay.Publish(published.Catalogue)
	u.link.Trust = []string{trustKey}
	o := client.Options{StateDir: t.TempDir()}

	c := u.newClient(o)
	mtu := c.MTU()
	wg := u.newDevice(c)
	u.echo(wg)
	stored := func() bool { return testenv.Must(filepath.Glob(o.StateDir+"/offers/*/*.offer")) != nil }
	for deadline := time.Now().Add(time.Minute); !stored(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the offer was not stored")
		}
	}
	u.vps.websocket.Close()
	u.echo(wg)
	if s := c.Status(); s.Selected != "offered" || s.MTU != mtu {
		t.Errorf("after the cut, with an MTU of %d before: %+v", mtu, s)
	}
	wg.Close()
	c.Close()

	// Nothing in the link works by now.
	c = u.newClient(o)
	u.echo(u.newDevice(c))
	if s := c.Status(); s.Selected != "offered" {
		t.Errorf("after a restart: %+v", s)
	}
}

func TestHooksServeEachTimeTheDeviceComesUp(t *testing.T) {
	u := newUser(t)
	u.link.Via = []string{strings.Replace(u.vps.websocket.Name, "127.0.0.1", "relay.test", 1)}
	var sockets atomic.Int32
	var mu sync.Mutex
	var allowed []firewall.Endpoint
	check := func(when string, want int) {
		t.Helper()
		mu.Lock()
		defer mu.Unlock()
		if len(allowed) != want {
			t.Errorf("%s, the firewall allows %v", when, allowed)
		}
	}
	c := u.newClient(client.Options{
		Bypass: bypass.Func(func(uintptr) error {
			sockets.Add(1)
			return nil
		}),
		Firewall: func(endpoints []firewall.Endpoint) error {
			mu.Lock()
			defer mu.Unlock()
			allowed = endpoints
			return nil
		},
		Lookup: func(_ context.Context, host string) ([]netip.Addr, error) {
			if host != "relay.test" {
				t.Errorf("asked for %q", host)
			}
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		},
	})
	wg := u.newDevice(c)
	for round := range int32(2) {
		testenv.Check(t, wg.Down())
		check("while down", 0)
		time.Sleep(25 * time.Millisecond) // the server takes one handshake in 20 ms
		testenv.Check(t, wg.Up())
		u.echo(wg)
		check("while up", 1)
		if sockets.Load() <= round {
			t.Errorf("the bypass saw %d sockets in %d rounds", sockets.Load(), round+1)
		}
	}
	testenv.Check(t, c.Close()) // before the device
	check("after Close", 0)
}

func TestListenServesUntilTheClientCloses(t *testing.T) {
	u := newUser(t)
	c := u.newClient(client.Options{})
	runner, err := c.Listen("")
	testenv.Check(t, err)
	done := make(chan error, 1)
	go func() { done <- runner.Run() }()
	wg, _, err := wgstack.NewServer(u.Identity) // a device with a UDP socket
	testenv.Check(t, err)
	defer wg.Close()
	testenv.Check(t, wg.AddPeer(u.vps.Identity, runner.Addr().String()))
	u.echo(wg)
	c.NetworkChanged()
	u.echo(wg)

	testenv.Check(t, c.Close())
	testenv.Check(t, <-done)
	if _, err := c.Listen(""); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Listen after Close: %v", err)
	}
}

func TestAnUnusedClientIsIdleAndLeavesNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	taken := testenv.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer taken.Close()
	descriptors := func() int {
		entries, _ := os.ReadDir("/dev/fd") // none on Windows
		return len(entries)
	}
	before := descriptors()
	link := client.Link{Via: []string{"later://192.0.2.1:1", "veil://192.0.2.1:1#a"}, Secret: transport.Secret{1}, Trust: []string{trustKey}}
	c, err := client.New(link, client.Options{ClientKey: transport.Key{1}})
	testenv.Check(t, err)
	if after := descriptors(); after > before {
		t.Errorf("%d descriptors, up from %d", after, before)
	}
	idle := func(when string) {
		t.Helper()
		c.NetworkChanged()
		s := c.Status()
		want := []multiplexer.CandidateStatus{{Name: "a", State: multiplexer.Idle}}
		if s.State != multiplexer.Idle || s.MTU < 1280 || !slices.Equal(s.Candidates, want) {
			t.Errorf("%s: %+v", when, s)
		}
	}
	idle("at first")
	if _, err := c.Listen(taken.LocalAddr().String()); err == nil {
		t.Error("a taken port was no error")
	}
	testenv.Check(t, c.Close())
	testenv.Check(t, c.Close())
	idle("after Close")
}

func TestMistakesAreNamed(t *testing.T) {
	key := transport.Key{1}
	via := []string{"tcp://192.0.2.1:1"}
	for _, c := range []struct {
		link client.Link
		key  transport.Key
		want string
	}{
		{client.Link{Via: via}, transport.Key{}, "ClientKey is required"},
		{client.Link{Via: via, ServerKey: key}, key, "is the server's key"},
		{client.Link{}, key, "has no URL"},
		{client.Link{Via: []string{"later://192.0.2.1:1"}}, key, "none of the link's transports (later://)"},
		{client.Link{Via: []string{"HUSH"}}, key, "Link.Via: not a URL"},
		{client.Link{Via: []string{"ss://aes-128-gcm:HUSH@192.0.2.1"}}, key, "Link.Via: the port is missing"},
		{client.Link{Via: via, Trust: []string{"HUSH"}}, key, "Link.Trust: not a minisign public key"},
	} {
		_, err := client.New(c.link, client.Options{ClientKey: c.key})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "HUSH") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if _, err := client.ParseLink("wgmux://v1/hush"); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("half a link: %v", err)
	}
}
