//go:build !linux && !darwin && !windows

package bypass

import (
	"errors"
	"fmt"
)

func bindToInterface(uintptr, string, string) error {
	return fmt.Errorf("only Linux, macOS and Windows can do that; add a host route instead: %w", errors.ErrUnsupported)
}
