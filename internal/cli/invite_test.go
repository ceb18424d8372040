//go:build unix && !small

package cli

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestAQRCodeThatIsSentToAFileIsPrivate(t *testing.T) {
	file := testenv.Must(os.Create(filepath.Join(t.TempDir(), "code")))
	defer file.Close()
	testenv.Check(t, file.Chmod(0o644))
	cmd := new(cobra.Command)
	cmd.SetOut(io.Discard)
	cmd.SetErr(file)
	testenv.Check(t, (&inviteFlags{qr: true}).hand(cmd, "a private key\n"))
	if info := testenv.Must(file.Stat()); info.Mode().Perm() != 0o600 || info.Size() == 0 {
		t.Errorf("the file has %d bytes, and mode %v", info.Size(), info.Mode())
	}
}
