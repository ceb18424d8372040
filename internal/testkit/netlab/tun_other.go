//go:build !linux

package netlab

import (
	"os"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func (h *Host) openTUN(string) *os.File {
	testenv.Skip(h.t, "needs Linux")
	return nil
}
