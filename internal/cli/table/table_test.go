package table

import (
	"strings"
	"testing"
)

func TestPrint(t *testing.T) {
	var table Table
	table.Section("a long name:", "x")
	table.Section("A", "B", "C")
	table.Row("één", "two", "")
	table.Row("\x1b[2J", "a\tb", "c\nd\u202ee\xff")
	var got strings.Builder
	if err := table.Print(&got); err != nil {
		t.Fatal(err)
	}
	if want := "a long name:  x\n\nA     B    C\néén   two\n [2J  a b  c d e\uFFFD\n"; got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}
