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
	veil, quic, wss, awg int
	ws                   int // on loopback, for a web server that has port 443
}

func pickPorts(o Options, free func(network string, port int) bool) (p ports, err error) {
	taken := map[string]bool{fmt.Sprint("udp", o.WireGuardPort): true} // even while it is down
	taken[fmt.Sprint("udp", o.Forward.Port())] = true
	pick := func(network string, preferred ...int) int {
		for _, port := range append(preferred, randomPorts()...) {
			if name := fmt.Sprint(network, port); !taken[name] && free(network, port) {
				taken[name] = true
				return port
			}
		}
		err = fmt.Errorf("found no free %s port", network)
		return 0
	}
	if !o.NoQUIC && o.Cover == "" { // QUIC would show our own certificate
		p.quic = pick("udp", https, altHTTPS)
	}
	p.veil = pick("udp")
	if o.Amnezia != "" {
		p.awg = pick("udp")
	}
	p.wss = pick("tcp", https, altHTTPS)
	if p.wss != https {
		p.ws = pick("tcp")
	}
	return p, err
}

// randomPorts give no relay away, and are below the ephemeral ones.
func randomPorts() (ports []int) {
	for range 100 {
		ports = append(ports, 10000+rand.IntN(22000))
	}
	return ports
}

// free gives a port the benefit of the doubt if only root may bind it.
func free(network string, port int) bool {
	err := bind(network, fmt.Sprint(":", port))
	return err == nil || errors.Is(err, fs.ErrPermission)
}

// bind tries a port out.
func bind(network, address string) (err error) {
	var socket io.Closer
	if network == "udp" {
		socket, err = net.ListenPacket(network, address)
	} else {
		socket, err = net.Listen(network, address)
	}
	if err == nil {
		socket.Close()
	}
	return err
}
