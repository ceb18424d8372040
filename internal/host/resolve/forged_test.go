package resolve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

var trueAddr = netip.MustParseAddr("192.0.2.1")

func parseAddrs(text string) (addrs []netip.Addr) {
	for word := range strings.FieldsSeq(text) {
		addrs = append(addrs, netip.MustParseAddr(word))
	}
	return addrs
}

// forgery is a full answer, in both families, that differs for each n.
func forgery(n int) (addrs []string) {
	for i := range maxAddrs {
		addrs = append(addrs, fmt.Sprintf("10.6.%d.%d", n, i), fmt.Sprintf("fd66::%d:%d", n, i))
	}
	return addrs
}

// told returns a Resolver, as after a restart, to which every name has these addresses.
func told(dir string, addrs ...string) *Resolver {
	return newResolver(Options{StateDir: dir, Lookup: func(context.Context, string) ([]netip.Addr, error) {
		return parseAddrs(strings.Join(addrs, " ")), nil
	}}, machine(nil))
}

func expectWithin(t *testing.T, tries int, r *Resolver) {
	t.Helper()
	addrs, err := r.Lookup(t.Context(), "vpn.test")
	if !slices.Contains(atMost(tries, addrs), trueAddr) || len(addrs) > 2*maxAddrs {
		t.Errorf("got %v, %v; want %v among the first %d", addrs, err, trueAddr, tries)
	}
}

// serveInTurn sends every handler's reply to each query, as a server behind a
// forger does. It takes no TCP.
func serveInTurn(t *testing.T, handlers ...handler) netip.AddrPort {
	udp := testenv.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	t.Cleanup(func() { udp.Close() })
	go func() {
		request := make([]byte, 512)
		for {
			n, from, err := udp.ReadFrom(request)
			if err != nil {
				return
			}
			for _, h := range handlers {
				_, _ = udp.WriteTo(h.reply(request[:n], false), from)
			}
		}
	}()
	return netip.MustParseAddrPort(udp.LocalAddr().String())
}

func TestNoAnswerRemovesAConfirmedAddress(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup // they only wait, so all run at once
	defer cases.Wait()
	for name, h := range map[string]handler{
		"one false address": answers("10.6.6.6"), "a full answer": answers(forgery(0)...), "loopback": answers("127.0.0.1", "::1"),
		"unspecified": answers("0.0.0.0"), "empty": answers(), "denial": denies,
	} {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				o := Options{StateDir: t.TempDir()}
				told(o.StateDir).Confirm("VPN.test.", trueAddr)
				expectWithin(t, 2, resolver(t, o, h))
				expectWithin(t, 2, resolver(t, o)) // with no DNS at all
			})
		})
	}
}

func TestKeptAddressesOutlastManyForgeries(t *testing.T) {
	for name, prepare := range map[string]func(t *testing.T, dir string){
		"confirmed": func(_ *testing.T, dir string) { told(dir).Confirm("vpn.test", trueAddr) },
		"stored by release 1": func(t *testing.T, dir string) {
			testenv.Check(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			prepare(t, dir)
			for n := range 20 {
				expectWithin(t, 2, told(dir, forgery(n)...))
			}
			if got := told(dir).Remembered("vpn.test"); !slices.Contains(atMost(2, got), trueAddr) {
				t.Errorf("remembered %v", got)
			}

			var release1 struct {
				Version int
				Answers []struct{ Addresses []netip.Addr }
			}
			testenv.Check(t, json.Unmarshal(testenv.Must(os.ReadFile(filepath.Join(dir, storeFile))), &release1))
			if got := release1.Answers[0].Addresses; release1.Version != 1 || len(got) > 8 || !slices.Contains(got, trueAddr) {
				t.Errorf("release 1 would read %v", release1)
			}
		})
	}
}

func TestAServerMayMove(t *testing.T) {
	dir := t.TempDir()
	expect(t, told(dir, "10.6.6.6"), "vpn.test", "[10.6.6.6]")
	for _, step := range []struct{ addr, want string }{
		{"10.0.0.1", "[10.0.0.1 10.6.6.6]"},
		{"10.0.0.2", "[10.0.0.2 10.0.0.1]"},
		{"10.0.0.3", "[10.0.0.3 10.0.0.2 10.0.0.1]"},
		{"10.0.0.4", "[10.0.0.4 10.0.0.3 10.0.0.2 10.0.0.1]"},
		{"10.0.0.5", "[10.0.0.5 10.0.0.4 10.0.0.3 10.0.0.2 10.0.0.1]"},
		{"10.0.0.5", "[10.0.0.5 10.0.0.4 10.0.0.3 10.0.0.2]"},
	} {
		r := told(dir, step.addr)
		expect(t, r, "vpn.test", step.want)
		r.Confirm("vpn.test", netip.MustParseAddr(step.addr))
	}
	expect(t, told(dir, "10.6.6.6", "10.0.0.3"), "vpn.test", "[10.0.0.3 10.6.6.6 10.0.0.5 ")
}

func TestTheHostsFileStandsAlone(t *testing.T) {
	r := resolver(t, Options{})
	r.Confirm("pinned.test", trueAddr)
	expect(t, r, "pinned.test", "[192.0.2.7 fd00::7]")
}

func TestOtherNamesDoNotEvictAConfirmedOne(t *testing.T) {
	r := told("", "10.6.6.6")
	r.Confirm("vpn.test", trueAddr)
	for n := range 2 * maxNames {
		expect(t, r, fmt.Sprintf("n%d.test", n), "[10.6.6.6]")
	}
	if got := r.Remembered("vpn.test"); !slices.Contains(got, trueAddr) || len(r.store.state.Answers) != maxNames {
		t.Errorf("remembered %v among %d names", got, len(r.store.state.Answers))
	}
}

func TestOnlyNewsIsWritten(t *testing.T) {
	dir := t.TempDir()
	r := told(dir, "10.0.0.1", "10.0.0.2")
	use := func() {
		for _, addr := range testenv.Must(r.Lookup(t.Context(), "vpn.test")) {
			r.Confirm("vpn.test", addr)
		}
	}
	use()
	path := filepath.Join(dir, storeFile)
	testenv.Check(t, os.Remove(path))
	use()
	r.Confirm("", trueAddr)
	r.Confirm("192.0.2.1", trueAddr)
	r.Confirm("vpn.test", netip.Addr{})
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the file was written again: %v", err)
	}
}

func TestAForgeryDoesNotHideTheTrueAnswer(t *testing.T) {
	t.Parallel()
	good := answers(trueAddr.String())
	forged := func(n int) handler { return answers(forgery(n)...) }
	truncates := func(m *dnsmessage.Message, _ bool) bool {
		m.Truncated = true
		return true
	}
	var cases sync.WaitGroup // they only wait, so all run at once
	defer cases.Wait()
	for name, servers := range map[string][][]handler{
		"a server lies":      {{forged(0)}, {good}},
		"all but one lie":    {{forged(0)}, {forged(1)}, {forged(2)}, {forged(3)}, {forged(4)}, {good}},
		"an address ahead":   {{forged(0), good}},
		"an address behind":  {{good, forged(0)}},
		"many ahead":         {{forged(0), forged(1), forged(2), forged(3), forged(4), forged(5), good}},
		"ahead of each":      {{forged(0), good}, {forged(1), good}},
		"a denial ahead":     {{denies, good}},
		"nothing ahead":      {{answers(), good}},
		"a truncation ahead": {{truncates, good}},
	} {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				var o Options
				for _, handlers := range servers {
					o.Servers = append(o.Servers, serveInTurn(t, handlers...))
				}
				r := resolver(t, o)
				r.unconfirmed.add("vpn.test") // the long wait, for a busy machine
				expectWithin(t, max(3, len(servers)), r)
			})
		})
	}
}

func TestALookUpThatWasNoHelpIsFollowedByALongerOne(t *testing.T) {
	t.Parallel()
	for _, first := range []handler{answers("10.6.6.6"), denies} {
		r := resolver(t, Options{}, first)
		_, _ = r.Lookup(t.Context(), "vpn.test") // only the next matters
		start := time.Now()
		_, _ = r.Lookup(t.Context(), "vpn.test")
		if took := time.Since(start); took < longWait {
			t.Errorf("the second took %v", took)
		}
		r.Confirm("vpn.test", trueAddr)
		if r.unconfirmed.has("vpn.test") {
			t.Error("a confirmed name would still wait long")
		}
	}
}

func TestUnconfirmedNamesAreBoundedAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var u unconfirmed
		for n := range 2 * maxNames {
			u.add(fmt.Sprint(n))
		}
		if len(u.since) != maxNames || !u.has("0") {
			t.Errorf("holds %d names", len(u.since))
		}
		time.Sleep(unconfirmedFor)
		if u.has("0") {
			t.Error("a name has not expired")
		}
		u.add("new")
		if !u.has("new") {
			t.Error("expired names leave no room")
		}
	})
}

func TestHowLongALookUpListens(t *testing.T) {
	const ms = time.Millisecond
	type reply struct {
		after time.Duration // the one before, or the query
		addrs string        // empty for a denial
	}
	unreachable := []reply{} // unlike nil, which is silence
	for name, c := range map[string]struct {
		wait    time.Duration
		servers [][]reply
		want    string
		took    time.Duration
	}{
		"one answer":       {shortWait, [][]reply{{{20 * ms, "10.0.0.1"}}}, "[10.0.0.1]", 270 * ms},
		"a second in time": {shortWait, [][]reply{{{0, "10.6.6.6"}, {200 * ms, "10.0.0.1"}}}, "[10.0.0.1 10.6.6.6]", shortWait},
		"a second, late":   {shortWait, [][]reply{{{0, "10.6.6.6"}, {time.Second, "10.0.0.1"}}}, "[10.6.6.6]", shortWait},
		"the long wait":    {longWait, [][]reply{{{0, "10.6.6.6"}, {time.Second, "10.0.0.1"}}}, "[10.0.0.1 10.6.6.6]", longWait},
		"a slow server":    {shortWait, [][]reply{{{0, "10.6.6.6"}}, {{450 * ms, "10.0.0.1"}}}, "[10.6.6.6 10.0.0.1]", 450 * ms},
		"a silent second":  {shortWait, [][]reply{{{0, "10.0.0.1"}}, nil}, "[10.0.0.1]", stragglerWait},
		"a silent first":   {shortWait, [][]reply{nil, {{0, "10.0.0.1"}}}, "[10.0.0.1]", stagger + stragglerWait},
		"denials":          {shortWait, [][]reply{{{10 * ms, ""}}, {{10 * ms, ""}}}, "[]", 270 * ms},
		"no network":       {longWait, [][]reply{unreachable, unreachable}, "[]", 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := &race{name: "vpn.test", wait: c.wait}
				for i := range c.servers {
					r.unasked = append(r.unasked, netip.AddrPortFrom(netip.IPv6Loopback(), uint16(i)))
				}
				r.listen = func(ctx context.Context, server netip.AddrPort, q query, report func([]netip.Addr, error)) {
					replies := c.servers[server.Port()]
					if replies != nil && len(replies) == 0 {
						report(nil, errors.New("unreachable"))
						return
					}
					for _, next := range replies {
						select {
						case <-time.After(next.after):
						case <-ctx.Done():
							return
						}
						if q.kind == dnsmessage.TypeAAAA {
							next.addrs = ""
						}
						report(parseAddrs(next.addrs), nil)
					}
					<-ctx.Done()
				}
				start := time.Now()
				addrs, err := r.run(t.Context())
				if took := time.Since(start); fmt.Sprint(addrs) != c.want || took != c.took || (err == nil) != (addrs != nil) {
					t.Errorf("got %v, %v after %v; want %s after %v", addrs, err, took, c.want, c.took)
				}
			})
		})
	}
}
