package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wgmux/wgmux/internal/wg/ini"
)

// settings returns the flags that a file sets, or its error.
func settings(cmd *cobra.Command, text string) string {
	file, err := ini.Parse("f", []byte(text))
	if err == nil {
		err = (&configFile{cmd: cmd, path: "f", lines: map[string][]string{}}).apply(file)
	}
	if err != nil {
		return err.Error()
	}
	var all []string
	cmd.Flags().Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		all = append(all, f.Name+"="+strings.Join(values, "|"))
	})
	return strings.Join(all, " ")
}

func TestConfigFile(t *testing.T) {
	for text, want := range map[string]string{
		"Via = udp://a:1#name":                     "via=udp://a:1#name",
		"Via = udp://a:1#two words\t# comment":     "via=udp://a:1#two words",
		"Via = udp://a:1 #comment, udp://b:2":      "via=udp://a:1",
		"Via = udp://a:1# comment":                 "via=udp://a:1",
		"Via = udp://a:1#x,ss://m:p,$;q@b:2#y":     "via=udp://a:1#x|ss://m:p,$;q@b:2#y",
		"Via = udp://a:1, udp://b:2,":              "via=udp://a:1|udp://b:2",
		"Resolver = ::1, 127.0.0.1\nresolver=::2":  "resolver=::1|127.0.0.1|::2",
		"StateDir = /a b#comment":                  "state-dir=/a b",
		"\ufeff[ proxy ]\r\nKILL_SWITCH = Yes\r\n": "kill-switch=true",
		"--verbose=off\n[Relay]\nMaxClients = 1":   "verbose=false",

		"Verbose = 2":                 "f:1: Verbose: give true or false",
		"Stagger = 200":               "f:1: Stagger: give a time with its unit, as in 200ms",
		"FwMark = 1\n\nfwmark = 2":    "f:3: FwMark is set on line 1 too; keep one",
		"Via = # udp://a:1":           "f:1: Via: the value is missing; give one, or remove the line",
		`StateDir = "/a"`:             "f:1: StateDir: quotes would be part of the value; remove them",
		"StateDir = ~/a":              "f:1: StateDir: ~ and variables are not expanded; write the value itself",
		"Via = udp://a:1#x ; comment": "f:1: Via: remove the ; and start any comment with #",
		"Config = other":              "f:1: one config file cannot name another; remove this line",
		"Help = true":                 `f:1: unknown key "Help"; the nearest that proxy has is Peer`,
		"[Sidecar]":                   "f:1: unknown section; write [Proxy], [Tunnel], [Up], [Socks], [Relay] or [Link]",
		"MTU = 1400":                  `f:1: unknown key "MTU"; the nearest that proxy has is PathMTU`,
	} {
		if got := settings(proxyCommand(), text); got != want {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestEveryFlagIsAKey(t *testing.T) {
	samples := map[string]string{"bool": "true", "int": "7", "duration": "7s", "string": "x", "stringArray": "x"}
	for _, command := range []func() *cobra.Command{proxyCommand, tunnelCommand, relayCommand} {
		command().Flags().VisitAll(func(f *pflag.Flag) {
			value := samples[f.Value.Type()]
			if got := settings(command(), fmt.Sprint(keyOf(f.Name), " = ", value)); got != f.Name+"="+value && f.Name != "config" {
				t.Errorf("%s: %s", keyOf(f.Name), got)
			}
		})
	}
}

func FuzzConfigFile(f *testing.F) {
	f.Add("[Proxy]\nVia = udp://a:1#x, ss://m:p@b:2 # y\nKillSwitch = yes\nResolver = ::1, ::2\n")
	f.Fuzz(func(t *testing.T, text string) {
		if got := settings(proxyCommand(), text); got == "" || strings.Contains(got, "\n") {
			t.Errorf("want settings or an error, on one line: %q", got)
		}
	})
}
