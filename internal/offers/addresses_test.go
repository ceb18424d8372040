package offers

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/host/resolve"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

const ownURL = "veil://192.0.2.1:4000#veil"

var relayKey = transport.Secret{7}

// A learner is a client that is handed lists, with no relay.
type learner struct {
	*Client
	t   *testing.T
	log *testenv.Log
}

func newLearner(t *testing.T, stateDir string) learner {
	log := new(testenv.Log)
	env := &config.Env{ServerKey: transport.Key{2}, ClientKeys: []transport.Key{{3}}, Secret: transport.Secret{1}, Logger: slog.New(slog.NewTextHandler(log, nil))}
	via := []string{ownURL}
	c := testenv.Must(NewClient(env, Options{Via: via, Own: testenv.Must(env.Candidates(via)), AddressKey: AddressKey(relayKey), StateDir: stateDir}))
	t.Cleanup(c.Close)
	c.Load()
	return learner{c, t, log}
}

func signed(key transport.Secret, serial int64, via ...string) *Addresses {
	return testenv.Must(SignAddresses(key, via, nil, time.UnixMilli(serial)))
}

// expect hands a list over, and wants these candidates after the link's own.
func (l learner) expect(list *Addresses, want ...string) {
	l.t.Helper()
	l.learn(list)
	testenv.Check(l.t, l.saveAddresses())
	var got []string
	for _, c := range l.Candidates()[1:] {
		got = append(got, c.Name+" "+c.Address)
	}
	if !slices.Equal(got, want) {
		l.t.Errorf("got %q, want %q\n%s", got, want, l.log.String())
	}
}

func TestOnlyANewerListFromTheRelayCounts(t *testing.T) {
	dir := t.TempDir()
	const second = "veil#new 192.0.2.2:4000"
	first := signed(relayKey, 10, ownURL, "veil://192.0.2.9:4000#seized")
	l := newLearner(t, dir)
	l.expect(first, "seized 192.0.2.9:4000")
	l.expect(signed(relayKey, 20, "veil://192.0.2.1:4000#renamed", "veil://192.0.2.2:4000#veil"), second)

	altered := signed(relayKey, 30, "veil://192.0.2.3:4000")
	altered.Via = []string{"veil://192.0.2.4:4000"}
	revived := *first
	revived.Serial = 40
	bySecret := signed(transport.Secret{1}, 50, "veil://192.0.2.5:4000")
	for _, l := range []learner{l, newLearner(t, dir)} { // also after a restart
		for _, list := range []*Addresses{nil, {}, first, altered, &revived, bySecret, signed(relayKey, 20, ownURL)} {
			l.expect(list, second)
		}
	}
	l.expect(signed(relayKey, 21, ownURL))
	newLearner(t, dir).expect(first)
}

func TestADamagedOrForeignStoreIsSkipped(t *testing.T) {
	foreign := testenv.Must(json.Marshal(signed(transport.Secret{8}, 99, "veil://192.0.2.9:1")))
	for _, text := range []string{"", `{"via":"HUSH"}`, string(foreign)} {
		dir := t.TempDir()
		s := storeFor(dir, transport.Key{2})
		testenv.Check(t, makePrivate(string(s)))
		testenv.Check(t, os.WriteFile(s.path(addressFile), []byte(text), 0o600))
		l := newLearner(t, dir)
		l.expect(nil)
		l.expect(signed(relayKey, 1, "veil://192.0.2.2:1#a"), "a 192.0.2.2:1")
		if log := l.log.String(); !strings.Contains(log, "skipping the stored") || strings.Contains(log, "HUSH") {
			t.Errorf("the log is %s", log)
		}
	}
}

func TestWhatARelayCannotAdd(t *testing.T) {
	l := newLearner(t, "")
	l.expect(signed(relayKey, 1,
		"udp://192.0.2.2:1", "tcp://192.0.2.2:1", "ws://192.0.2.2/HUSH", "http://192.0.2.2/HUSH", "awg://192.0.2.2:1?jc=3&jmin=1&jmax=9",
		"awg://192.0.2.2:1?s3=1", "awg://192.0.2.2:1?s2=9&s4=9&h3=9",
		"veil://10.0.0.1:1", "veil://127.0.0.1:1", "veil://[::ffff:192.168.0.1]:1", "veil://[fe80::1%25eth0]:1", "veil://:1",
		"wasm://192.0.2.2:1", "wasm://192.0.2.2:1?module=HUSH", "water://192.0.2.2:1", "later://192.0.2.2:1",
		"wss://192.0.2.2/?ca=HUSH", "veil://192.0.2.2:1?dev=eth0", "veil://192.0.2.2:1#%E2%80%AE",
		"https://cdn.example/HUSH?hello=HUSH#front",
	), "front cdn.example:443")
	if log := l.log.String(); strings.Contains(log, "HUSH") {
		t.Errorf("the log is %s", log)
	}
}

func TestANameCannotLeadIntoAPrivateNetwork(t *testing.T) {
	l := newLearner(t, "")
	l.expect(signed(relayKey, 1, "veil://relay.example:9#name"), "name relay.example:9")
	var opened atomic.Int32
	m := testenv.Must(multiplexer.New(l.Candidates()[1:], multiplexer.Options{
		ClientKey: transport.Key{3},
		Lookup: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		},
		Firewall: func(allowed []firewall.Endpoint) error {
			opened.Add(int32(len(allowed)))
			return nil
		},
	}))
	defer m.Close()
	testenv.Check(t, m.Send([][]byte{transporttest.Initiation(1, transport.Key{})}))
	for deadline := time.Now().Add(time.Minute); !strings.Contains(m.Status().Candidates[0].Error, "not public"); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the status is %+v", m.Status())
		}
	}
	m.Close()
	if opened.Load() > 0 {
		t.Error("the firewall was opened for it")
	}
}

func TestTheSerialGrowsOnlyWithAChange(t *testing.T) {
	first := signed(relayKey, 10, ownURL)
	same := testenv.Must(SignAddresses(relayKey, []string{ownURL}, first, time.UnixMilli(20)))
	clockBack := testenv.Must(SignAddresses(relayKey, []string{ownURL, ownURL}, first, time.UnixMilli(5)))
	newKey := testenv.Must(SignAddresses(transport.Secret{8}, []string{ownURL}, first, time.UnixMilli(20)))
	if same != first || clockBack.Serial != 11 || newKey.Serial != 20 {
		t.Errorf("the serials are %d, %d and %d", same.Serial, clockBack.Serial, newKey.Serial)
	}
}

// Released clients verify and store this, so never edit it.
func TestFormatOfAddresses(t *testing.T) {
	const golden = `{"serial":10,"via":["veil://192.0.2.1:4000#veil"],"signature":"22bjvM/NWnufGjAYXjbgwsHlUNorzYCRgGYHXRi39lyDZdZUCzzqRC5/uheCwEHeKbHTF0MFpwIYwqmK5MvqCA=="}`
	if got := string(testenv.Must(json.Marshal(signed(relayKey, 10, ownURL)))); got != golden {
		t.Errorf("got %s", got)
	}
}

// Relays send this catalogue, and clients have such a state folder, so never edit testdata/v2.
func TestAddressesOfTheSecondRelease(t *testing.T) {
	const spare = "spare 192.0.2.2:443"
	sent := testenv.Must(parseCatalogue(testenv.Must(os.ReadFile("testdata/v2/catalogue.json"))))
	newLearner(t, "").expect(sent.Addresses, spare)

	dir := t.TempDir()
	testenv.Check(t, os.CopyFS(dir, os.DirFS("testdata/v2/state")))
	newLearner(t, dir).expect(signed(relayKey, 1_799_999_999_999, ownURL), spare)
}

func FuzzAddresses(f *testing.F) {
	for _, url := range []string{"veil://192.0.2.2:1-9#a", "awg://a.test:1?s1=9&i1=%3Cr%201%3E", "https://[2001:db8::1]/p?hello=go", "ss://aes-128-gcm:p@10.0.0.1:1"} {
		f.Add(url)
	}
	f.Fuzz(func(t *testing.T, url string) {
		list, err := SignAddresses(relayKey, []string{url}, nil, time.UnixMilli(1))
		if err != nil {
			return
		}
		l := newLearner(t, "")
		l.useAddresses(list)
		for _, c := range l.Candidates()[1:] {
			addr, notIP := netip.ParseAddrPort(c.Address)
			private := notIP == nil && !resolve.IsPublic(addr.Addr())
			if private || !c.PublicOnly || c.Device != "" || printable(c.Name) != c.Name {
				t.Errorf("%q gave %+v", url, c)
			}
		}
	})
}
