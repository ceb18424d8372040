// Package layout_test holds the import rules of docs/architecture.md.
package layout_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

const (
	root       = "../../.."
	module     = "github.com/wgmux/wgmux/"
	maxFolders = 14
)

// A set has packages by their path in the module. "a/..." is a and all below it.
type set []string

func (s set) has(pkg string) bool {
	return slices.ContainsFunc(s, func(pattern string) bool {
		folder, isTree := strings.CutSuffix(pattern, "/...")
		return pkg == folder || (isTree && strings.HasPrefix(pkg, folder+"/"))
	})
}

var (
	hooks     = set{"firewall", "bypass"}
	disguises = set{"lwo", "wasm", "wasm/water", "transport/veil", "transport/awg", "transport/ss", "transport/tcp", "transport/ws", "transport/httpstream", "transport/quic"}
	// public lacks multiplexer/client, which links every disguise.
	public  = set{"multiplexer", "transport/...", "lwo", "wasm/...", "firewall/...", "bypass", "simd"}
	library = set{"internal/session/...", "internal/wasm/...", "internal/carrier/...", "internal/wg/...", "internal/host/..."}

	forConfig = slices.Concat(set{"transport"}, disguises, library)
	forOffers = slices.Concat(set{"multiplexer", "internal/config/..."}, forConfig)
	forEngine = slices.Concat(set{"internal/offers/..."}, hooks, forOffers)
	forDaemon = slices.Concat(set{"multiplexer/client", "internal/engine/..."}, public, forEngine)
	forTests  = slices.Concat(set{"internal/..."}, forDaemon)
)

// A rule lets some packages import each other, internal/edition, and a set.
type rule struct{ packages, mayImport set }

// rules has an entry for every package. The first that has it applies.
var rules = []rule{
	{set{"cmd/..."}, set{"internal/cli"}},
	{set{"internal/cli/..."}, slices.Concat(set{"internal/daemon/..."}, forDaemon)},
	{set{"internal/daemon/..."}, forDaemon},
	{set{"multiplexer/client"}, slices.Concat(set{"internal/engine/..."}, public, forEngine)},
	{set{"internal/engine/..."}, forEngine},
	{set{"internal/offers/..."}, forOffers},
	{set{"internal/config/..."}, forConfig},
	{public, library},

	// Package transport imports these.
	{set{"internal/carrier/udpio"}, set{"internal/host/errno"}},
	{set{"internal/host/errno"}, nil},
	{set{"internal/wg/wire"}, nil},
	// It runs wireguard-go over transports.
	{set{"internal/wg/wgstack"}, set{"transport", "transport/wgbind", "bypass"}},

	{set{"internal/session/..."}, set{"internal/wg/wire", "transport"}},
	{set{"internal/wasm/..."}, set{"internal/carrier/kdf", "internal/host/files"}},
	{set{"internal/carrier/..."}, slices.Concat(set{"internal/wg/wire", "internal/session/when", "internal/host/...", "transport"}, hooks)},
	{set{"internal/wg/..."}, set{"internal/host/...", "transport"}},
	{set{"internal/host/..."}, slices.Concat(set{"transport"}, hooks)},
	{set{"internal/edition"}, nil},
	{set{"internal/testkit/...", "internal/e2e", "benchmarks"}, forTests},
}

func ruleOf(pkg string) (rule, bool) {
	i := slices.IndexFunc(rules, func(r rule) bool { return r.packages.has(pkg) })
	if i < 0 {
		return rule{}, false
	}
	return rules[i], true
}

// mayImport takes a path in the module, and a whole import path.
func mayImport(pkg, imported string) bool {
	if strings.HasPrefix(imported, "github.com/spf13/") { // cobra and its flags
		return set{"internal/cli/..."}.has(pkg)
	}
	imported, ours := strings.CutPrefix(imported, module)
	if !ours || imported == "internal/edition" {
		return true
	}
	r, _ := ruleOf(pkg)
	return r.packages.has(imported) || r.mayImport.has(imported)
}

// Test files may import anything, so they are not listed.
func TestImportsKeepToTheRules(t *testing.T) {
	for _, build := range []struct{ system, tags string }{{"linux", ""}, {"linux", "small"}, {"darwin", ""}, {"windows", ""}} {
		list := exec.Command("go", "list", "-C", root, "-tags="+build.tags, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
		list.Env = append(list.Environ(), "GOOS="+build.system)
		list.Stderr = t.Output()
		out, err := list.Output()
		if err != nil || len(out) == 0 {
			t.Fatalf("go list for %v: %v", build, err)
		}
		for line := range strings.Lines(string(out)) {
			paths := strings.Fields(line)
			pkg := strings.TrimPrefix(paths[0], module)
			if _, ok := ruleOf(pkg); !ok {
				t.Errorf("%v: %s has no rule; move it into one of the folders", build, pkg)
			}
			for _, imported := range paths[1:] {
				if !mayImport(pkg, imported) {
					t.Errorf("%v: %s must not import %s", build, pkg, imported)
				}
			}
		}
	}
}

func TestInternalHasFewFolders(t *testing.T) {
	entries, err := os.ReadDir(root + "/internal")
	testenv.Check(t, err)
	if len(entries) > maxFolders {
		t.Errorf("internal has %d entries, want %d at most", len(entries), maxFolders)
	}
}

func TestRulesRefuse(t *testing.T) {
	for _, c := range []struct{ pkg, imported string }{
		{"internal/daemon/server", "github.com/spf13/cobra"},
		{"internal/daemon/doctor", module + "internal/cli/table"},
		{"internal/cli", module + "internal/testkit/testenv"},
		{"internal/config", module + "multiplexer"},
		{"internal/offers", module + "multiplexer/client"},
		{"multiplexer", module + "internal/config"},
		{"multiplexer/client", module + "internal/daemon"},
		{"transport/wgbind", module + "multiplexer/client"},
		{"internal/carrier/udpio", module + "internal/carrier/kdf"},
		{"internal/wg/wire", module + "internal/host/files"},
		{"internal/host/route", module + "internal/wg/ini"},
		{"internal/session/bond", module + "transport/relay"},
	} {
		if mayImport(c.pkg, c.imported) {
			t.Errorf("%s may import %s", c.pkg, c.imported)
		}
	}
}
