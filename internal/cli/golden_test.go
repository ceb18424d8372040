package cli

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/internal/daemon/doctor"
	"github.com/wgmux/wgmux/internal/daemon/people"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/multiplexer"
)

// Users and their scripts rely on what is in testdata/v1 and v2, so never edit them.

func TestConfigOfTheFirstRelease(t *testing.T) {
	file, err := ini.ReadFile("testdata/v1/wg0.conf")
	testenv.Check(t, err)
	for _, cmd := range []*cobra.Command{relayCommand(), upCommand(), proxyCommand(), tunnelCommand()} {
		testenv.Check(t, (&configFile{cmd: cmd, lines: map[string][]string{}}).apply(file))
		want := map[string][]string{}
		for _, e := range slices.Concat(file.Entries(""), file.Entries(cmd.Name())) {
			want[e.Key] = append(want[e.Key], e.Raw)
		}
		for key, values := range want {
			if flag, _ := nearestFlag(cmd.Flags(), key); !slices.Equal(flagValues(flag), values) {
				t.Errorf("%s: %s is %q, want %q", cmd.Name(), key, flagValues(flag), values)
			}
		}
	}
}

func TestJSONOfTheFirstRelease(t *testing.T) {
	keepsEveryField[doctor.Report](t, "v1/doctor.json")
	keepsEveryField[admin.Report](t, "v1/status-relay.json")
	var states []multiplexer.State
	for _, c := range keepsEveryField[admin.Report](t, "v1/status-client.json").Candidates {
		states = append(states, c.State)
	}
	want := []multiplexer.State{multiplexer.Connected, multiplexer.Failed, multiplexer.Idle, multiplexer.Racing, multiplexer.Silent, multiplexer.Cut}
	if !slices.Equal(states, want) {
		t.Errorf("the states are %v, and now spelt %v", states, want)
	}
}

func TestJSONOfTheSecondRelease(t *testing.T) {
	keepsEveryField[doctor.Report](t, "v2/doctor.json")
	keepsEveryField[admin.Report](t, "v2/status-client.json")
	keepsEveryField[admin.Report](t, "v2/status-relay.json")
}

func TestJSONOfPeerList(t *testing.T) { keepsEveryField[[]people.Person](t, "v2/peer-list.json") }

// keepsEveryField reads a file as a T, and wants all of it written out again.
func keepsEveryField[T any](t *testing.T, name string) (value T) {
	t.Helper()
	golden, err := os.ReadFile("testdata/" + name)
	testenv.Check(t, err)
	testenv.Check(t, json.Unmarshal(golden, &value))
	written, err := json.Marshal(value)
	testenv.Check(t, err)
	var then, now any
	testenv.Check(t, json.Unmarshal(golden, &then))
	testenv.Check(t, json.Unmarshal(written, &now))
	if !includes(now, then) {
		t.Errorf("%s is written as %s", name, written)
	}
	return value
}

// includes compares decoded JSON, and lets objects gain fields.
func includes(now, then any) bool {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range then {
			if !includes(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, ok := now.([]any)
		return ok && slices.EqualFunc(items, then, includes)
	}
	return reflect.DeepEqual(now, then)
}
