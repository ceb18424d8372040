package resolve

import (
	"fmt"
	"log/slog"
	"testing"
)

// Users' state folders have such a file, so never edit it.
func TestStateOfTheFirstRelease(t *testing.T) {
	s := openStore("testdata/v1", slog.Default())
	if got := fmt.Sprint(s.answer("vpn.test"), s.servers()); got != "[192.0.2.1 2001:db8::1] [192.0.2.53]" {
		t.Errorf("remembered %s", got)
	}
}

func TestStateOfTheSecondRelease(t *testing.T) {
	s := openStore("testdata/v2", slog.Default())
	if got := fmt.Sprint(s.answer("vpn.test"), s.answer("old.test")); got != "[192.0.2.2 192.0.2.1] [192.0.2.4 192.0.2.3]" {
		t.Errorf("remembered %s", got)
	}
}
