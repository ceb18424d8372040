//go:build !race

package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// A windows is a site whose client runs the Windows build under Wine.
type windows struct {
	*site
	wine *netlab.Wine
}

// TestWindows is one test, since building for Wine and booting it cost the most.
func TestWindows(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	wine := netlab.NewWine(t, "./internal/host/errno", "./internal/host/files", "./internal/host/pipe")
	lab := netlab.New(t, netlab.Options{Uplinks: 2})
	w := windows{&site{&rig{Lab: lab, t: t}, newMachine(t, lab.Client), newMachine(t, lab.Server)}, wine}
	w.create("")
	w.serveDNSAt(w.Middle, beyond4+":53", beyond4, beyond6)
	wine.Boot(w.Client)

	demo := w.start("demo")
	w.Client.Run(wine.Command("errno.test.exe >&2")...)
	w.Client.Run(wine.Command("pipe.test.exe >&2")...)
	w.Client.Run(wine.Command("files.test.exe -test.run 'OpenToAll|Outlasts' >&2")...)
	w.socksCarriesADownload()
	w.proxyWorksBesideAnApp()
	w.check(demo.Wait())
}

func (w windows) start(arguments string) *netlab.Process {
	w.t.Helper()
	return w.Client.Spawn(w.wine.Command("wgmux.exe " + arguments)...)
}

// says wants a command to succeed, and to print each of the texts.
func (w windows) says(arguments string, texts ...string) string {
	w.t.Helper()
	said := w.Client.Run(w.wine.Command("wgmux.exe " + arguments)...)
	for _, text := range texts {
		if !strings.Contains(said, text) {
			w.t.Errorf("%s does not say %q:\n%s", arguments, text, said)
		}
	}
	return said
}

// interrupt is Ctrl-C.
func (w windows) interrupt(p *netlab.Process) {
	w.t.Helper()
	w.check(testenv.Must(os.FindProcess(p.PID())).Signal(os.Interrupt))
	w.check(p.Wait())
}

// invite saves one as PowerShell's > does.
func (w windows) invite(name string) {
	text := strings.TrimSpace(w.server.sh("wgmux peer add "+name+" --dns "+beyond4+" wg0")) + "\r\n"
	w.wine.Write(name, "\xff\xfe"+strings.Join(strings.Split(text, ""), "\x00")+"\x00")
}

func (w windows) socksCarriesADownload() {
	w.invite("ann")
	file := strings.Repeat(rand.Text(), 40_000)
	w.serveWeb(func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, file) })
	socks := w.start("socks < ann")
	waitForLog(socks, "Connected over")
	download := func(scheme string) {
		if got := w.Client.Run(curlThrough(scheme, "http://site.test")...); got != file {
			w.t.Errorf("by %s, the download has %d of %d bytes", scheme, len(got), len(file))
		}
	}
	download("socks5h")
	w.askByAssociate()
	w.says("status", "connected")
	w.says("doctor --json", beyond4+` answers"`)
	w.Censor(netlab.OnlyTCP443)
	download("http")
	w.Censor()
	w.interrupt(socks)

	stored := testenv.Must(filepath.Glob(w.wine.Dir + "/prefix/drive_c/users/*/AppData/Local/wgmux/invite"))
	if len(stored) != 1 || testenv.Must(os.Stat(stored[0])).Mode()&0o007 != 0 {
		w.t.Errorf("the invite is not stored, or others can read it: %v", stored)
	}
	w.fails(w.start("status"), `no wgmux answers at \\.\PIPE\wgmux-S-1-`)
	closed := "doctor --json --via tcp://" + netlab.Server4 + ":9 --client-key " + w.Client.PublicKey + " --server-key " + w.Server.PublicKey
	w.fails(w.start(closed), `"closed_port"`)
}

// proxyWorksBesideAnApp has wireguard-go on Linux in the app's place, with the
// same routes. Wine shows them to the program, and binds its UDP sockets.
func (w windows) proxyWorksBesideAnApp() {
	w.invite("bob")
	const proxy = "proxy --listen 127.0.0.1:51821 --link-file bob --interface app --control own"
	config := w.says(proxy+" --print-config", "Endpoint = 127.0.0.1:51821", "AllowedIPs = 128.0.0.0/1", "AllowedIPs = 8000::/1")
	if strings.Contains(config, "/0\n") || strings.Contains(config, "FwMark") {
		w.t.Error("the app would block wgmux with that config, or refuse it")
	}
	w.client.write("/etc/wireguard/app.conf", strings.Replace(config, "DNS =", "# DNS =", 1)) // there is no resolvconf

	w.check(os.Chmod(w.wine.Dir+"/bob", 0o644))
	sidecar := w.start(proxy)
	waitForLog(sidecar, "every user can read the secret")
	waitForLog(sidecar, "no kill switch")
	w.client.sh("wg-quick up app")
	ping := func(how string) {
		if _, ok := w.Client.FirstPing(w.inside()[0], patience); !ok {
			w.t.Fatalf("no reply %s", how)
		}
	}
	ping("with the relay's address routed into the tunnel")
	w.Client.IP("link set up0 down")
	ping("by the other uplink")
	w.says("status --control own", "connected")
	w.says("doctor --json --control own", `"works": true`)
	w.fails(w.start(strings.Replace(proxy, "51821", "51822", 1)), "another process answers")
	w.interrupt(sidecar)
}
