package tunnel

import (
	"net"

	"golang.zx2c4.com/wireguard/ipc"
)

func listenUAPI(name string) (net.Listener, error) { return ipc.UAPIListen(name) }
