//go:build !small

package offers

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/cli/demo/censor"
	"github.com/wgmux/wgmux/internal/host/files"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/lwo"
	"github.com/wgmux/wgmux/transport/ss"
)

func TestModuleOutlastsABlockAndARestart(t *testing.T) {
	r := newRig(t)
	r.publish([]offer{r.serveModule(1)}, flip)
	r.start()
	r.expect("mod accepted")
	r.censor.Set(censor.Everything)
	r.echo()
	r.awaitStored(1)
	r.start()
	if got := r.mux.Status().Selected; got != "mod" {
		t.Errorf("on %q", got)
	}
}

func TestNativeOfferComesAndGoes(t *testing.T) {
	r := newRig(t)
	address := r.serve(testenv.Must(ss.Listen("127.0.0.1:0", ss.Options{Method: "aes-128-gcm", Password: private})))
	// Without a host, and under the name of the user's own candidate.
	r.publish([]offer{{Name: "veil", URL: "ss://aes-128-gcm:" + private + "@" + strings.TrimPrefix(address, "127.0.0.1")}})
	r.start()
	r.expect("veil accepted")
	r.censor.Set(censor.Everything)
	r.echo()
	if got := r.mux.Status().Selected; got != "veil#offer" {
		t.Errorf("on %q", got)
	}
	r.awaitStored(1)
	testenv.Check(t, filepath.WalkDir(filepath.Join(r.options.StateDir, storeFolder), func(path string, entry fs.DirEntry, err error) error {
		if mode := testenv.Must(entry.Info()).Mode(); mode.Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, mode)
		}
		return err
	}))
	r.relay.Publish(nil)
	r.expect()
	r.awaitStored(0)
}

func TestOldOfferCarriesItsSuccessor(t *testing.T) {
	r := newRig(t)
	r.options.StateDir = ""
	r.publish([]offer{{Name: "old", URL: "lwo2://" + r.serve(testenv.Must(lwo.ListenV2("127.0.0.1:0", r.serverID.Key)))}})
	r.start()
	r.expect("old accepted")
	r.censor.Set(censor.Everything)
	r.echo()
	next := []offer{r.serveModule(1)}
	r.publish(next) // without its module, so the first try fails
	r.expect("old accepted", "mod fetching: no longer has it")
	r.publish(next, flip)
	r.expect("mod accepted")
	r.echo()
}

func TestNoRollback(t *testing.T) {
	r := newRig(t)
	code := flip
	second := newSigner()
	r.env.Modules.Trust = append(r.env.Modules.Trust, second.trust)
	v2 := r.serveModule(2)
	v1 := r.offer("mod", v2.URL, code, 1)
	r.publish([]offer{v2}, code)
	r.start()
	r.expect("mod accepted")
	r.publish([]offer{v1}, code)
	r.expect("mod accepted", "mod refused: older than version 2")
	if got := r.client.Status()[0].Version; got != 2 {
		t.Errorf("version %d is in use", got)
	}

	r.relay.Publish(nil)
	r.expect()
	r.awaitStored(0)
	r.start()
	r.publish([]offer{
		v1, r.offer("renamed", v2.URL, code, 1), second.offer("other-key", v2.URL, code, 1), r.offer("rebuilt", v2.URL, []byte("x"), 2),
	}, code, []byte("x"))
	r.expect("mod refused: older", "renamed refused: older", "other-key refused: older", "rebuilt refused: another build")

	// Nor can the older stay beside the newer, to be left alone later.
	r.publish([]offer{v2, r.offer("v3", v2.URL, code, 3)}, code)
	r.expect("v3 accepted", "mod refused: older than version 3")
	r.awaitStored(1)

	r.stop()
	r.publish([]offer{v1}, code)
	if !testenv.Must(Remove(r.options.StateDir, "v3", false)) || testenv.Must(Remove(r.options.StateDir, "mod", false)) {
		t.Error("Remove did not find the offer just once")
	}
	want := []Item{{Module: "mod", Version: 3, Signer: r.trust.ID()}}
	if got := testenv.Must(List(r.options.StateDir)); !slices.Equal(got, want) {
		t.Errorf("listed %v, want %v", got, want)
	}
	r.start()
	r.expect("mod refused: older than version 3")
	r.stop()
	testenv.Must(Remove(r.options.StateDir, "mod", true))
	r.start()
	r.expect("mod accepted")
}

func TestNothingWithoutTrust(t *testing.T) {
	r := newRig(t)
	r.publish([]offer{{Name: "a", URL: "lwo2://:1"}})
	r.start()
	r.awaitStored(1)
	if got := r.client.MTU(r.mux.Status().MTU); got != 1376 {
		t.Errorf("with trust, the MTU is %d", got)
	}
	r.stop()
	r.env.Modules.Trust = nil
	r.env.Modules.AllowUnsigned = true
	r.start()
	r.await("the catalogue's digest", func() bool { return len(r.client.news) == 1 })
	r.echo()
	r.expect()
	if got := r.client.MTU(r.mux.Status().MTU); got != 1420 {
		t.Errorf("without trust, the MTU is %d", got)
	}
}

func TestLargeOverheadWaits(t *testing.T) {
	r := newRig(t)
	r.publish([]offer{{Name: "a", URL: "ss://aes-256-gcm:p@:1"}, {Name: "b", URL: "ss://aes-256-gcm:p@:2"}})
	r.start()
	r.expect("a accepted", "b accepted")
	r.client.change(func() { r.client.held[1].candidate.Overhead = 100 })
	r.expect("a accepted", "b waits: MTU of 1328 or less")
	r.linkMTU.Store(1328)
	r.client.Recheck()
	r.expect("a accepted", "b accepted")
	if got := r.client.MTU(r.mux.Status().MTU); got != 1328 {
		t.Errorf("the MTU is %d", got)
	}
}

func TestStoreIsCheckedAgain(t *testing.T) {
	r := newRig(t)
	r.options.Hosts = []string{"127.0.0.2"}
	r.publish([]offer{r.serveModule(1), {Name: "far", URL: "lwo2://127.0.0.2:1"}}, flip)
	r.start()
	r.awaitStored(2)
	r.stop()
	r.options.Hosts = nil
	r.env.Modules.Trust[0] = newSigner().trust
	r.relay.Publish([]byte(`{"version":2,"offers":7}`))
	r.start()
	r.awaitLog("version 2")
	r.expect("mod refused: not trusted", "far refused: not the relay's")
	r.awaitStored(2)
}

func TestDamageIsMended(t *testing.T) {
	r := newRig(t)
	o := r.serveModule(1)
	offers := []offer{{Name: "native", URL: "lwo2://:1"}, o}
	r.publish(offers, flip)
	r.start()
	r.awaitStored(2)
	module := r.store().path(moduleFile(o.Module))
	record := r.store().path(recordFile(o.Name))
	for _, damage := range []func() error{
		func() error { return os.Truncate(module, 1000) },
		func() error { return os.WriteFile(record, []byte(`{"version":1,"url":"`+private), 0o600) },
		func() error { os.Remove(record); return os.MkdirAll(filepath.Join(record, "x"), 0o700) },
	} {
		r.stop()
		testenv.Check(t, damage())
		junk := r.store().path("left" + files.TempSuffix)
		testenv.Check(t, os.WriteFile(junk, nil, 0o600))
		r.relay.Publish([]byte("junk")) // so that only the store speaks
		r.start()
		r.await("the sound offer", func() bool { return len(r.client.Candidates()) == 2 })
		r.publish(offers, flip)
		r.expect("native accepted", "mod accepted")
		r.awaitStored(2)
		r.await("a sweep", func() bool { _, err := os.Stat(junk); return err != nil })
	}
}

func TestSavingIsTriedAgain(t *testing.T) {
	r := newRig(t)
	obstacle := filepath.Join(r.options.StateDir, storeFolder)
	testenv.Check(t, os.WriteFile(obstacle, nil, 0o600))
	r.publish([]offer{r.serveModule(1)}, flip)
	r.start()
	r.expect("mod accepted")
	r.awaitLog("in use, but not stored")
	testenv.Check(t, os.Remove(obstacle))
	r.awaitStored(1)
}

func TestUnfinishedCataloguesDoNotPileUp(t *testing.T) {
	r := newRig(t)
	r.start()
	for round := range 5 {
		var offers []offer
		for i := range maxOffers - 1 {
			offers = append(offers, offer{Name: fmt.Sprint(round, "-", i), URL: "lwo2://:1"})
		}
		last := fmt.Sprint("missing-", round)
		r.publish(append(offers, r.offer(last, "wasm://:1", []byte("x"), 1)))
		r.awaitLog("module of " + last)
		held := len(r.client.Candidates()) - 1
		stored := len(r.store().read().records)
		if max(held, stored) > 2*maxOffers {
			t.Fatalf("%d offers are held, and %d stored", held, stored)
		}
	}
}
