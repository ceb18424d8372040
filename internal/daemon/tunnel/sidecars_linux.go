package tunnel

import (
	"net/netip"

	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/transport"
)

// sidecars are a loopback port for each peer.
type sidecars struct {
	addrs   map[transport.Key]netip.AddrPort
	runners []*transport.LocalSocketRunner
}

// openSidecars gives the first peer the address listen, and the others any port.
// It calls fail if one breaks.
func openSidecars(all peers, listen string, fail func(error)) (*sidecars, error) {
	s := &sidecars{addrs: map[transport.Key]netip.AddrPort{}}
	for _, p := range all {
		runner, err := p.client.Listen(listen)
		if err != nil {
			s.close()
			return nil, daemon.ListenError(err)
		}
		listen = ""
		s.addrs[p.env.ServerKey] = runner.Addr()
		s.runners = append(s.runners, runner)
		go func() {
			if err := runner.Run(); err != nil {
				fail(err)
			}
		}()
	}
	return s, nil
}

func (s *sidecars) hasPort(port uint16) bool {
	for _, addr := range s.addrs {
		if addr.Port() == port {
			return true
		}
	}
	return false
}

// close may be called again.
func (s *sidecars) close() {
	for _, runner := range s.runners {
		runner.Close()
	}
}
