package provision

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
)

const (
	https    = 443
	altHTTPS = 8443
)

// ports are the listeners'. Zero means that there is no such listener.
type ports struct {
	veil, quic, wss int
	ws              int // on loopback, for a web server that has port 443
}

func pickPorts(o Options, free func(network string, port int) bool) (p ports, err error) {
	taken := map[string]bool{fmt.Sprint("udp", o.WireGuardPort): true} // even while it is down
	taken[fmt.Sprint("udp", o.Forward.Port())] = true
	pick := func(network string, preferred ...int) int {
		// Random, so that no port gives a relay away, and below the ephemeral ones.
		for range 100 {
			preferred = append(preferred, 10000+rand.IntN(22000))
		}
		for _, port := range preferred {
			if name := fmt.Sprint(network, port); !taken[name] && free(network, port) {
				taken[name] = true
				return port
			}
		}
		err = fmt.Errorf("found no free %s port", network)
		return 0
	}
	if !o.NoQUIC {
		p.quic = pick("udp", https, altHTTPS)
	}
	p.veil = pick("udp")
	p.wss = pick("tcp", https, altHTTPS)
	if p.wss != https {
		p.ws = pick("tcp")
	}
	return p, err
}

// free gives a port the benefit of the doubt if only root may bind it.
func free(network string, port int) bool {
	var socket io.Closer
	var err error
	if address := fmt.Sprint(":", port); network == "udp" {
		socket, err = net.ListenPacket(network, address)
	} else {
		socket, err = net.Listen(network, address)
	}
	if err == nil {
		socket.Close()
	}
	return err == nil || errors.Is(err, fs.ErrPermission)
}
