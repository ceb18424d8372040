package transport_test

import (
	"testing"

	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func TestPlainUDP(t *testing.T) {
	transporttest.Run(t, transporttest.Subject{
		Listen:    func(address string) (transport.Listener, error) { return transport.ListenUDP(address, transport.Plain) },
		Candidate: transport.UDP,
	})
}
