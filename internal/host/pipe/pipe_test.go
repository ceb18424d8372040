package pipe

import (
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	own := nameFor("S-1", "")
	if own == nameFor("S-2", "") || nameFor("S-1", "a") == nameFor("S-1", "b") || nameFor("S-1", "A") != nameFor("S-1", "./a") {
		t.Error("a name must go with its user and its file")
	}
	if got := nameFor("S-1", `\\.\PIPE\mine`); got != `\\.\PIPE\mine` {
		t.Errorf("a pipe's own name became %s", got)
	}
	for _, path := range []string{"", `C:\a b\c.sock`, `\\host\pipe\x`, `\\.\pipe\..\C:\x`, `\\.\pipe\a/../../x`, `\\.\pipe\..`} {
		got := nameFor("S-1", path)
		if !strings.HasPrefix(got, own) || nameFor("S-1", got) != got {
			t.Errorf("%s became %s", path, got)
		}
	}
}
