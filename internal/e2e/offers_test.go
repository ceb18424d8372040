package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestOfferedModuleOutlastsVeil(t *testing.T) {
	r := newOfferRig(t)
	r.useBuilt("modules/stun")
	r.configure(r.offered())
	p := r.client("proxy", r.onlyVeil())
	r.ping("at first")
	r.offers("mod accepted 1")
	if s := r.status(); s.Selected != "veil" || s.MTU != 1376 {
		t.Errorf("status: %+v", s)
	}
	r.failOver("veil", r.blockVeil)
	r.stored("mod stun 1")
	p = r.restart(p, "after a restart")
	r.check(os.RemoveAll(r.path("client/cache")))
	p = r.restart(p, "after a restart with no compiled code")
	if s := r.connected(); s.Selected != "mod" {
		t.Errorf("status: %+v", s)
	}

	r.check(p.Stop())
	_, err := r.store("remove", "mod")
	r.check(err)
	r.stored("remembered")
	r.proxy(r.keys(), r.onlyVeil())
	if _, ok := r.Client.FirstPing(netlab.ServerInside4, 2*time.Second); ok {
		t.Error("a removed offer still carries the tunnel")
	}
}

func TestOffersPassTheKillSwitch(t *testing.T) {
	r := newOfferRig(t)
	r.configure(r.offered(), r.native("wss"))
	r.client("tunnel", r.onlyVeil(), []string{"--kill-switch", "--fwmark", fmt.Sprint(mark)})
	r.offers("mod accepted 1", "wss accepted 0")
	recorder := r.Record()
	r.failOver("veil", r.blockVeil)
	r.failOver("mod", func() { r.Censor(netlab.NoUDP) })
	r.none("leaks", netlab.Leaks(recorder.Take(), endpoints(netlab.Server4, "veil", "wasm", "wss")...))
}

func TestLargeModuleThroughLossAndAKill(t *testing.T) {
	r := newOfferRig(t)
	size := r.rebuild(2 << 20)
	r.sign(1)
	r.configure(r.native("lwo2"), r.offered())
	r.Shape(0, 1) // so that the transfer cannot end before the kill
	p := r.client("proxy", r.onlyVeil())
	r.offers("lwo2 accepted 0", "mod fetching 0")
	r.ping("in mid-transfer")
	p.Kill()
	if list, err := r.store("list"); err != nil || !strings.Contains(list, "lwo2") || strings.Contains(list, "mod") {
		t.Errorf("after the kill, the store has %q: %v", list, err)
	}

	r.Shape(0, 100)
	r.Censor("numgen random mod 100 < 5 drop")
	r.restart(p, "after the kill, with 5% loss each way")
	t.Logf("the module has %d bytes", size)
	r.offers("lwo2 accepted 0", "mod accepted 1")
	r.failOver("veil", func() { r.Censor(netlab.BlockPort(ports["veil"]), netlab.BlockPort(ports["lwo2"])) })
}

func TestOffersOnAFullDisk(t *testing.T) {
	r := newOfferRig(t)
	dir := r.path("client")
	mount := testenv.Program(t, "mount")
	r.check(os.Mkdir(dir, 0o700))
	if out, err := exec.Command(mount, "-t", "tmpfs", "-o", "size=3m,mode=700", "none", dir).CombinedOutput(); err != nil {
		testenv.Skip(t, fmt.Sprintf("needs a tmpfs: %s", out))
	}
	t.Cleanup(func() { r.check(exec.Command("umount", "--lazy", dir).Run()) })
	r.configure(r.offered())
	p := r.client("proxy", r.onlyVeil())
	r.offers("mod accepted 1")
	r.stored("mod flip 1")
	if os.WriteFile(filepath.Join(dir, "filler"), make([]byte, 3<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}

	r.rebuild(1)
	r.sign(2)
	r.configure(r.offered())
	r.offers("mod accepted 2")
	waitForLog(p, "in use, but not stored")
	r.blockVeil()
	r.stored("mod flip 1")
	p = r.restart(p, "on a full disk")
	waitForLog(p, "in use, but not stored")
	r.check(exec.Command(mount, "-o", "remount,size=64m", dir).Run())
	r.stored("mod flip 2")
}

func TestDamagedOffers(t *testing.T) {
	r := newOfferRig(t)
	r.configure(r.offered(), r.native("lwo2"))
	p := r.client("proxy", r.onlyVeil())
	damage := func(pattern string) {
		r.offers("mod accepted 1", "lwo2 accepted 0")
		r.stored("lwo2")
		p.Kill()
		files, _ := filepath.Glob(r.path("client/offers/*/" + pattern))
		for _, file := range files {
			r.check(os.WriteFile(file, []byte(rand.Text()), 0o600))
		}
		if list, err := r.store("list"); err == nil && !strings.Contains(list, "damaged") {
			t.Errorf("the list shows no damage: %s", list)
		}
	}
	damage("*.wasm")
	r.blockVeil()
	p = r.restart(p, "with a damaged module, over the other offer")
	damage("*")
	r.Censor()
	r.restart(p, "with every file damaged")
	r.offers("mod accepted 1", "lwo2 accepted 0")
	r.stored("lwo2")
}

func TestReloadingOffers(t *testing.T) {
	r := newOfferRig(t)
	r.configure()
	p := r.client("proxy", r.onlyVeil())
	r.connected()
	echo := r.echo()
	reload := func(want bool, lines ...string) {
		t.Helper()
		if r.configure(lines...) != want {
			t.Fatalf("reloaded: %v, with %q", !want, lines)
		}
		r.check(echo.Exchange(10_000))
	}
	reload(true, r.offered(), r.native("ss"))
	r.offers("mod accepted 1", "ss accepted 0")
	r.Censor(netlab.BlockPort(ports["veil"]), netlab.BlockPort(ports["ss"]))
	r.connected("veil")

	// Each failure leaves the listener that is in use.
	reload(false, "Offer = lwo2://:9\n")
	reload(false, "Ofer = x\n")
	reload(false, "Listen = lwo2://:4007\nListen = udp://:4007\n") // after the port was given up
	r.rebuild(1)
	reload(false, r.offered()) // its signature is stale
	r.offers("mod accepted 1", "ss accepted 0")

	r.sign(2)
	reload(true, r.offered())
	r.offers("mod accepted 2")
	r.sign(1)
	reload(true, r.offered())
	r.offers("mod accepted 2", "mod refused 0")

	r.Censor()
	reload(true)
	r.offers()
	if s := r.status(); len(s.Candidates) != 1 || strings.Contains(p.Log()+r.server.Log(), ":password") {
		t.Errorf("an offer is left, or its password is in a log; status: %+v", s)
	}
	if sockets := r.Server.Run("ss", "-Hlun"); strings.Contains(sockets, ":4007") || strings.Contains(sockets, ":4005") {
		t.Errorf("a listener is left: %s", sockets)
	}
}

func TestOfferWaitsForASmallerMTU(t *testing.T) {
	r := newOfferRig(t)
	r.configure(r.native("quic"))
	r.Client.WireGuard(netlab.TunnelOptions{Endpoint: sidecar, MTU: 1376})
	r.proxy(r.keys(), r.onlyVeil(), []string{"--interface", r.Client.Tunnel})
	r.offers("quic waits 0")
	if text := r.Client.Run(r.wgmux, "status", "--control", r.path("client.sock")); !strings.Contains(text, "waits  it needs an MTU of") {
		t.Errorf("status says:\n%s", text)
	}
	r.Client.IP("link set %s mtu 1280", r.Client.Tunnel)
	r.offers("quic accepted 0")
	r.failOver("veil", r.blockVeil)
}

func TestOfferedWATER(t *testing.T) {
	r := newOfferRig(t)
	r.useBuilt("water/testdata/guest")
	lines := fmt.Sprintf("Listen = %s\nOffer = %[1]s\n", "water://:4008?module="+r.module+"&config="+r.path("key")+"#water")
	r.check(os.WriteFile(r.path("key"), []byte("a key"), 0o600))
	r.configure(lines)
	p := r.client("proxy", r.onlyVeil())
	r.offers("water accepted 1")
	r.failOver("veil", r.blockVeil)
	r.stored("water guest 1")
	r.check(os.Remove(r.path("key"))) // the client has the content, not the path
	r.restart(p, "after a restart")
}
