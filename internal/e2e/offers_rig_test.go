package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/wasmtest"
)

// An offerRig has a relay that listens with veil and a module, and takes
// both from a config file.
type offerRig struct {
	*rig
	server *netlab.Process
}

func newOfferRig(t *testing.T) *offerRig {
	t.Parallel()
	r := &offerRig{rig: newRig(t, netlab.Options{})}
	r.secret = true
	r.module = r.path("flip.wasm")
	r.check(os.WriteFile(r.module, wasmtest.Flip(), 0o600))
	r.Server.Run(r.wgmux, "module", "keygen", r.path("signer"))
	r.sign(1)
	return r
}

// useBuilt takes a module in Go instead, which each end compiles for seconds.
func (r *offerRig) useBuilt(folder string) {
	var err error
	r.module, err = wasmtest.Build(r.dir, "github.com/wgmux/wgmux/wasm/"+folder)
	r.check(err)
	r.sign(1)
}

func (r *offerRig) sign(version int) {
	r.Server.Run(r.wgmux, "module", "sign", "--key", r.path("signer.key"), "--version", fmt.Sprint(version), r.module)
}

// rebuild makes the module n bytes longer, with a custom section.
func (r *offerRig) rebuild(n int) (size int) {
	code, err := os.ReadFile(r.module)
	r.check(err)
	code = wasmtest.Pad(code, n)
	r.check(os.WriteFile(r.module, code, 0o600))
	return len(code)
}

// offered returns the lines that serve and offer the module.
func (r *offerRig) offered() string {
	return fmt.Sprintf("Listen = %s\nOffer = %s\n", r.url("wasm", ""), strings.Replace(r.url("wasm", netlab.Server4), "#wasm", "#mod", 1))
}

func (r *offerRig) native(scheme string) string {
	return fmt.Sprintf("Listen = %s\nOffer = %s\n", r.url(scheme, ""), r.url(scheme, netlab.Server4))
}

// configure starts the relay or reloads it, and reports whether that worked.
func (r *offerRig) configure(lines ...string) bool {
	r.t.Helper()
	text := fmt.Sprintf("Forward = :%d\nListen = %s\n%s", netlab.WireGuardPort, r.url("veil", ""), strings.Join(lines, ""))
	r.check(os.WriteFile(r.path("relay.conf"), []byte(text), 0o600))
	if r.server == nil {
		r.server = r.Server.Spawn(r.command("relay", "server", r.keys(), []string{"--config", r.path("relay.conf")})...)
		waitForLog(r.server, "msg=listening")
		return true
	}
	before := len(r.server.Log())
	process, err := os.FindProcess(r.server.PID())
	r.check(err)
	r.check(process.Signal(syscall.SIGHUP))
	r.server.WaitFor("a reload", func() bool { return strings.Contains(r.server.Log()[before:], "reloaded") })
	return !strings.Contains(r.server.Log()[before:], "not reloaded")
}

// onlyVeil is all that the client is ever told.
func (r *offerRig) onlyVeil() []string { return r.via(netlab.Server4, "veil") }

// restart kills the proxy, and times the first reply from the new one's start.
func (r *offerRig) restart(p *netlab.Process, when string) *netlab.Process {
	r.t.Helper()
	p.Kill()
	start := time.Now()
	p = r.proxy(r.keys(), r.onlyVeil())
	r.ping(when)
	r.t.Logf("%s: %v from the start of the process", when, time.Since(start).Round(time.Millisecond))
	return p
}

// offers waits until the client's are these, each as "name state version".
func (r *offerRig) offers(want ...string) {
	r.t.Helper()
	start := time.Now()
	netlab.WaitFor(r.t, fmt.Sprintf("the offers %q", want), func() bool {
		r.Client.FirstPing(netlab.ServerInside4, 100*time.Millisecond) // an idle client asks seldom
		var got []string
		for _, o := range r.status().Offers {
			got = append(got, fmt.Sprint(o.Name, " ", o.State, " ", o.Version))
		}
		return slices.Equal(got, want)
	})
	r.t.Logf("%q after %v", want, time.Since(start).Round(time.Millisecond))
}

func (r *offerRig) store(args ...string) (string, error) {
	out, err := r.Client.Try(slices.Concat([]string{r.wgmux, "module"}, args, []string{"--state-dir", r.path("client")})...)
	return strings.Join(strings.Fields(out), " "), err
}

func (r *offerRig) stored(want string) {
	r.t.Helper()
	netlab.WaitFor(r.t, want+" in the store", func() bool {
		list, err := r.store("list")
		return err == nil && strings.Contains(list, want) && !strings.Contains(list, "damaged")
	})
}

func (r *offerRig) blockVeil() { r.Censor(netlab.BlockPort(ports["veil"])) }
