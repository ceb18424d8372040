package bypass

import (
	"fmt"

	"golang.org/x/sys/unix"
)

func bindToInterface(fd uintptr, _, name string) error {
	return unix.BindToDevice(int(fd), name)
}

func setMark(fd uintptr, mark uint32) error {
	if err := unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_MARK, int(mark)); err != nil {
		return fmt.Errorf("set firewall mark %#x (needs CAP_NET_ADMIN): %w", mark, err)
	}
	return nil
}
