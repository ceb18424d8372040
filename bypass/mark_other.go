//go:build !linux

package bypass

import (
	"errors"
	"fmt"
)

func setMark(_ uintptr, mark uint32) error {
	return fmt.Errorf("set firewall mark %#x: only Linux has marks; bind to an interface instead: %w", mark, errors.ErrUnsupported)
}
