package transport_test

import (
	"testing"

	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func TestPlainUDP(t *testing.T) {
	transporttest.Run(t, transporttest.Subject{
		Listen:    transport.ListenUDP,
		Candidate: transport.UDP,
	})
}
