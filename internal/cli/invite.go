//go:build !small

package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/wgmux/wgmux/internal/cli/qr"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/host/console"
	"github.com/wgmux/wgmux/internal/host/files"
)

// inviteFlags say in which forms a person gets their invite.
type inviteFlags struct {
	amnezia, qr bool
	png         string
}

func (f *inviteFlags) register(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&f.amnezia, "amnezia", false, "print a config for the AmneziaWG apps, in place of an invite")
	cmd.Flags().BoolVar(&f.qr, "qr", false, "also draw it as a QR code, on stderr")
	cmd.Flags().StringVar(&f.png, "png", "", "also write it as a QR code to a new PNG `FILE`")
}

func (f *inviteFlags) check() error {
	// A picture may be someone's only copy of their key.
	if info, err := os.Lstat(f.png); err == nil && (!info.Mode().IsRegular() || info.Size() > 0) {
		return usage.Bad("png", "%s exists, and stays as it is; name a new file", f.png)
	}
	return nil
}

// hand gives text out in every form that was asked for, or in none.
func (f *inviteFlags) hand(cmd *cobra.Command, text string) (err error) {
	var code qr.Code
	if f.qr || f.png != "" {
		payload := text
		if !f.amnezia {
			payload = strings.TrimSpace(text) // a scanner should see a bare link
		}
		if code, err = qr.New(payload); err != nil {
			return usage.Errorf("%w; leave --qr and --png out, and pass it on as a file", err)
		}
	}
	if f.png != "" {
		if err := f.writePicture(code); err != nil {
			return usage.Failed("png", "%w", err)
		}
	}
	if err := printPrivate(cmd.OutOrStdout(), text); err != nil {
		os.Remove(f.png)
		return err
	}
	if f.qr {
		draw(cmd.ErrOrStderr(), code)
	}
	return nil
}

func (f *inviteFlags) writePicture(code qr.Code) error {
	picture, err := code.PNG()
	if err != nil {
		return err
	}
	if err := f.check(); err != nil { // again, as another command may have had its turn
		return err
	}
	return files.Write(f.png, picture)
}

func draw(out io.Writer, code qr.Code) {
	var columns int // zero unless it is a terminal
	var colour bool
	if file, ok := out.(*os.File); ok {
		columns, _, _ = term.GetSize(int(file.Fd()))
		colour = columns > 0 && console.EnableEscapes(file)
	}
	_ = printPrivate(out, code.Text(colour)) // the text is out already, so the person stays
	if columns > 0 && columns < code.Columns() {
		fmt.Fprintf(out, "The code needs %d columns, and this terminal has %d. Make its font smaller, or its window wider.\n", code.Columns(), columns)
	}
}

// advice says what to do with what hand has given out.
func (f *inviteFlags) advice() string {
	if f.amnezia {
		return "Import this config in an AmneziaWG app. It holds a private key, so pass it on privately."
	}
	return "On their machine, run \"sudo wgmux up wg0\" and paste this invite.\nIt holds a private key and the relay's secret, so pass it on privately."
}
