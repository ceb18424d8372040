package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestTrustKeyAsTextOrFile(t *testing.T) {
	key := "RWQ" + strings.Repeat("x", 53)
	secret := "RWRT" + strings.Repeat("HUSH", 52)
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "key")
		testenv.Check(t, os.WriteFile(path, []byte("untrusted comment: a key\r\n"+content+"\r\n"), 0o600))
		return path
	}
	for _, s := range []string{" " + key + "\n", file(key)} {
		if got, err := ParseTrustKey(s); err != nil || got.String() != key {
			t.Errorf("%q: got %v, %v", s, got, err)
		}
	}
	for _, s := range []string{secret, file(secret), t.TempDir(), ""} {
		if _, err := ParseTrustKey(s); err == nil || strings.Contains(err.Error(), "HUSH") {
			t.Errorf("%q: got %v", s, err)
		}
	}
}

func TestTrustKeyFileIsNotCutShort(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	padded := "RWQ" + strings.Repeat("x", 53) + strings.Repeat("\n", maxKeyFile) + "more"
	testenv.Check(t, os.WriteFile(path, []byte(padded), 0o600))
	if _, err := ParseTrustKey(path); err == nil || !strings.Contains(err.Error(), "larger than the limit") {
		t.Errorf("got %v", err)
	}
}
