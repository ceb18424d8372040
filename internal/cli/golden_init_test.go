//go:build unix && !small

package cli

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// Operators have such files, and their clients such links, so never edit them.
func TestWhatInitWroteInTheSecondRelease(t *testing.T) {
	dir := t.TempDir()
	for _, f := range testenv.Must(txtar.ParseFile("testdata/v2/init.txtar")).Files {
		path := filepath.Join(dir, f.Name)
		testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		testenv.Check(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(f.Data), "/etc/wgmux", dir)), 0o600))
	}
	for _, name := range []string{"plain", "front", "acme", "cover"} {
		t.Run(name, func(t *testing.T) {
			stem := filepath.Join(dir, name)
			cmd := relayCommand()
			cmd.SetOut(io.Discard)
			cmd.SetErr(io.Discard)
			relay, err := readRelay(cmd, stem+".conf")
			testenv.Check(t, err)
			if printed, err := link.ReadFile(stem + ".link"); err != nil || !reflect.DeepEqual(printed, relay.Link) {
				t.Errorf("the link has %+v, %v; the config has %+v", printed, err, relay.Link)
			}

			text := moveToLoopback(string(testenv.Must(os.ReadFile(stem + ".conf"))))
			testenv.Check(t, os.WriteFile(stem+".conf", []byte(text), 0o600))
			cmd.SetArgs([]string{"--check", "--config", stem + ".conf", "--control", stem + ".sock", "--fwmark", "0", "--forward", silentPort(t)})
			testenv.Check(t, cmd.Execute())
		})
	}
}

var listenAddress = regexp.MustCompile(`(?m)^(Listen = \w+://):\d+`)

func moveToLoopback(config string) string {
	return listenAddress.ReplaceAllStringFunc(config, func(line string) string {
		return listenAddress.ReplaceAllString(line, "${1}"+testenv.Must(testenv.FreeAddress()))
	})
}

// silentPort stands in for WireGuard.
func silentPort(t *testing.T) string {
	socket := testenv.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	t.Cleanup(func() { socket.Close() })
	return socket.LocalAddr().String()
}
