// Package apirecord holds the project to what it has promised. A record is a
// sorted text file with one promise on each line, and only ever grows.
package apirecord

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Check fails t if a line of the record is missing from present, or the other
// way round. With WGMUX_RECORD set, it adds new lines to the record instead.
func Check(t testing.TB, file string, present []string) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if gone := without(recorded, present); len(gone) > 0 {
		t.Errorf("an incompatible change: %s promises\n%s", file, strings.Join(gone, "\n"))
	}
	added := without(present, recorded)
	switch {
	case len(added) == 0:
	case os.Getenv("WGMUX_RECORD") == "":
		t.Errorf("%s lacks these; to keep them for good, run this test with WGMUX_RECORD=1\n%s", file, strings.Join(added, "\n"))
	default:
		all := slices.Compact(slices.Sorted(slices.Values(append(recorded, added...))))
		if err := os.WriteFile(file, []byte(strings.Join(all, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
