package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// standIns do for OpenWrt's functions and programs. The options come from the
// environment, and the command goes to stdout, one argument on a line.
const standIns = `
config_load() { :; }
config_foreach() { "$1" wg0; }
config_get() { eval "$1=\${OPTION_$3:-\$4}"; }
config_get_bool() { config_get "$@"; }
config_list_foreach() { [ -z "$OPTION_flag" ] || "$3" "$OPTION_flag"; }
uci() { [ "$3" != network.wg0.private_key ] || echo "$PRIVATE_KEY"; }
wg() { read -r key && [ "$key" = private ] && echo public; }
logger() { echo error; }
procd_open_instance() { :; }
procd_close_instance() { :; }
procd_set_param() { [ "$1" != command ] || { shift && printf '%s\n' "$@"; }; }
procd_append_param() { procd_set_param "$@"; }
. "$0"
start_service
true
`

func TestOpenWrtService(t *testing.T) {
	const awkward = `* "a" 'b' $(echo c); d`
	command := func(link, listen string, flags ...string) []string {
		return append([]string{
			"/usr/bin/wgmux", "proxy", "--interface=wg0", "--client-key=public",
			"--link-file=" + link, "--listen=" + listen, "--state-dir=/etc/wgmux/wg0.state",
		}, flags...)
	}
	for name, c := range map[string]struct{ env, want []string }{
		"defaults":   {nil, command("/etc/wgmux/wg0.link", "127.0.0.1:51821")},
		"disabled":   {[]string{"OPTION_enabled=0"}, nil},
		"has no key": {[]string{"PRIVATE_KEY="}, []string{"error"}},
		"values stay text": {
			[]string{"OPTION_link_file=" + awkward, "OPTION_listen=" + awkward, "OPTION_flag=" + awkward},
			command(awkward, awkward, awkward),
		},
	} {
		shell := exec.Command(testenv.Program(t, "sh"), "-c", standIns, filepath.Join(testenv.Must(os.Getwd()), "openwrt", "wgmux.init"))
		shell.Env = append([]string{"PRIVATE_KEY=private"}, c.env...)
		out, err := shell.CombinedOutput()
		if err != nil || strings.TrimSpace(string(out)) != strings.Join(c.want, "\n") {
			t.Errorf("%s: got %q and %v, want %q", name, out, err, c.want)
		}
	}
}
