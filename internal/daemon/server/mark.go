package server

import (
	"errors"
	"fmt"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/transport"
)

// usableMark returns the mark for the listeners' sockets. With WireGuard's own,
// their replies take the route that its replies do, past any other VPN.
func (l *loaded) usableMark() (uint32, error) {
	if l.mark == 0 {
		return 0, nil
	}
	err := daemon.CanMark(l.mark)
	switch {
	case err == nil:
		return l.mark, nil
	case l.Mark != nil:
		return 0, usage.Failed("fwmark", "%w; without a VPN of its own, a server needs no mark", err)
	}
	l.Logger.Warn("going on without WireGuard's FwMark, so replies may enter another VPN", "error", err)
	return 0, nil
}

// setMark marks l's sockets, and so the connections that it accepts.
func setMark(l transport.Listener, mark uint32) error {
	if mark == 0 {
		return nil
	}
	owner, ok := l.(transport.SocketOwner)
	if !ok {
		return errors.New("this listener cannot take --fwmark")
	}
	for _, socket := range owner.Sockets() {
		raw, err := socket.SyscallConn()
		if err == nil {
			err = bypass.Mark(mark)("", raw)
		}
		if err != nil {
			return fmt.Errorf("marking its sockets: %w", err)
		}
	}
	return nil
}
