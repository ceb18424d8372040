//go:build !small

package renew

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// Relays have such a file beside their certificate, so never edit it.
func TestStoredAccount(t *testing.T) {
	dir := t.TempDir()
	testenv.Check(t, os.CopyFS(dir, os.DirFS("testdata/v2")))
	path := filepath.Join(dir, "cert.pem"+accountSuffix)
	before := testenv.Must(os.ReadFile(path))
	if _, err := accountKey(path); err != nil || !bytes.Equal(testenv.Must(os.ReadFile(path)), before) {
		t.Errorf("the account is lost: %v", err)
	}
}
