//go:build unix

package tunnel

import (
	"net"

	"golang.zx2c4.com/wireguard/ipc"
)

func listenUAPI(name string) (net.Listener, error) {
	file, err := ipc.UAPIOpen(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ipc.UAPIListen(name, file)
}
