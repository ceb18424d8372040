//go:build !small

package offers

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"aead.dev/minisign"

	"github.com/wgmux/wgmux/internal/cli/demo/censor"
	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/testkit/wasmtest"
	"github.com/wgmux/wgmux/internal/wasm/modfile"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/veil"
	"github.com/wgmux/wgmux/wasm"
)

// Every secret in these tests has this in it.
const private = "HUSH"

var flip = wasmtest.Flip()

type signer struct {
	key   minisign.PrivateKey
	trust wasm.TrustKey
}

func newSigner() signer {
	public, key, err := minisign.GenerateKey(rand.Reader)
	return signer{testenv.Must(key, err), testenv.Must(wasm.ParseTrustKey(public.String()))}
}

func (s signer) offer(name, url string, code []byte, version uint64) offer {
	return offer{name, url, sha256.Sum256(code), string(testenv.Must(modfile.Sign(code, s.key, "mod", version)))}
}

// A rig is a relay with veil behind a censor, and a client that knows only that.
type rig struct {
	signer
	t            *testing.T
	id, serverID wgstack.Identity
	relay        *relay.Relay
	censor       *censor.Censor
	log          testenv.Log
	linkMTU      atomic.Int32

	env     config.Env // for the next start
	options Options

	client *Client
	mux    *multiplexer.Multiplexer
	host   *wgstack.Host
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{signer: newSigner(), t: t, id: wgstack.NewIdentity(2), serverID: wgstack.NewIdentity(1)}
	server, address, err := wgstack.NewServer(r.serverID, r.id)
	testenv.Check(t, err)
	t.Cleanup(server.Close)
	r.env = config.Env{
		ServerKey: r.serverID.Key, ClientKeys: []transport.Key{r.id.Key}, Secret: transport.Secret{1},
		Modules: wasm.Options{Trust: []wasm.TrustKey{r.trust}, CacheDir: t.TempDir()},
		Logger:  slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	r.relay = relay.New(transport.UDP(address), relay.Options{Secrets: []transport.Secret{r.env.Secret}})
	t.Cleanup(func() { r.relay.Close() })
	l := testenv.Must(veil.Listen("127.0.0.1:0", r.env.Secret))
	r.serve(l)
	r.censor = testenv.Must(censor.New(l.Addr(), func([]byte, bool) bool { return false }))
	t.Cleanup(r.censor.Close)
	r.options = Options{
		Via: []string{"veil://" + r.censor.Addr() + "#veil"}, StateDir: t.TempDir(),
		LinkMTU: func() int { return int(r.linkMTU.Load()) },
	}
	t.Cleanup(func() {
		r.stop()
		if t.Failed() {
			t.Log(r.log.String())
		}
	})
	return r
}

func (r *rig) serve(l transport.Listener) string {
	go func() { _ = r.relay.Serve(l) }()
	return l.Addr().String()
}

// serveModule returns an offer of a module that the relay listens with.
func (r *rig) serveModule(version uint64) offer {
	o := r.offer("mod", "", flip, version)
	module := testenv.Must(wasm.Compile("mod", flip, []byte(o.Signature), r.env.Modules))
	r.t.Cleanup(func() { module.Close() })
	o.URL = "wasm://" + r.serve(testenv.Must(module.Listen("127.0.0.1:0", nil)))
	return o
}

func (r *rig) store() store { return storeFor(r.options.StateDir, r.env.ServerKey) }

// start starts the client, or starts it again.
func (r *rig) start() {
	r.t.Helper()
	r.stop()
	r.options.Own = testenv.Must(r.env.Candidates(r.options.Via))
	r.client = testenv.Must(NewClient(&r.env, r.options))
	r.client.Start()
	r.mux = testenv.Must(multiplexer.New(r.options.Own, multiplexer.Options{
		ClientKey: r.id.Key, Secret: r.env.Secret, OnCatalogue: r.client.OnCatalogue, Logger: r.env.Logger,
	}))
	r.client.Attach(r.mux)
	r.host = testenv.Must(wgstack.NewClient(r.id, r.serverID, r.mux, 1280))
	r.echo()
}

func (r *rig) stop() {
	if r.host == nil {
		return
	}
	if shown := fmt.Sprint(r.client.Status(), r.mux.Status(), r.log.String()); strings.Contains(shown, private) {
		r.t.Errorf("a secret shows: %s", shown)
	}
	r.host.Close()
	r.client.Close()
	r.host = nil
	time.Sleep(40 * time.Millisecond) // WireGuard ignores a second initiation within 20 ms
}

func (r *rig) echo() {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	testenv.Check(r.t, r.host.Echo(ctx, r.serverID, 10_000))
}

// publish takes any offers, as a hostile relay would.
func (r *rig) publish(offers []offer, modules ...[]byte) {
	r.relay.Publish(testenv.Must(json.Marshal(catalogue{Version: formatVersion, Offers: offers})), modules...)
}

func (r *rig) await(what string, ready func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !ready(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up on %s; offers: %+v", what, r.client.Status())
		}
		r.mux.NetworkChanged() // so that it probes, and hears of a new catalogue
	}
}

// expect waits until the offers are these, each as "name state" and a part of
// its reason, and checks that the multiplexer has just the accepted ones.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	var all []Status
	r.await(fmt.Sprintf("%q", want), func() bool {
		all = r.client.Status()
		return slices.EqualFunc(all, want, func(s Status, want string) bool {
			head, reason, _ := strings.Cut(want, ": ")
			return head == s.Name+" "+string(s.State) && strings.Contains(s.Reason, reason)
		})
	})
	accepted := slices.DeleteFunc(all, func(s Status) bool { return s.State != Accepted })
	if got := r.mux.Status().Candidates; len(got) != len(r.options.Own)+len(accepted) {
		r.t.Fatalf("the multiplexer has %v, with %v accepted", got, accepted)
	}
}

func (r *rig) awaitLog(text string) {
	r.t.Helper()
	r.await(text, func() bool { return strings.Contains(r.log.String(), text) })
}

// awaitStored waits until the store has this many offers, all sound.
func (r *rig) awaitStored(n int) {
	r.t.Helper()
	r.await(fmt.Sprint(n, " stored offers"), func() bool {
		items, err := List(r.options.StateDir)
		items = slices.DeleteFunc(items, func(item Item) bool { return item.Offer == "" })
		return err == nil && len(items) == n && !slices.ContainsFunc(items, func(item Item) bool { return item.Damaged })
	})
}
