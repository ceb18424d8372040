package netlab

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// openTUN makes a device that lasts until the file is closed. It has no
// offloads, so each read is one packet as a wire would carry it.
func (h *Host) openTUN(name string) *os.File {
	h.t.Helper()
	var fd int
	var err error
	h.Do(func() { fd, err = unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0) })
	if err != nil {
		testenv.Skip(h.t, "needs /dev/net/tun: "+err.Error())
	}
	request := testenv.Must(unix.NewIfreq(name))
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		unix.Close(fd)
		h.t.Fatalf("make the device %s: %v", name, err)
	}
	return os.NewFile(uintptr(fd), name)
}
