package quic_test

import (
	"testing"

	"github.com/wgmux/wgmux/internal/testcert"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/quic"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func TestConformance(t *testing.T) {
	cert := testcert.New(t)
	transporttest.Run(t, transporttest.Subject{
		Listen: func(address string) (transport.Listener, error) {
			return quic.Listen(address, quic.ListenOptions{CertFile: cert.CertFile, KeyFile: cert.KeyFile, Token: "sesame"})
		},
		Candidate: func(address string) transport.Candidate {
			c, err := quic.Candidate(address, quic.Options{Pin: cert.Pin, Token: "sesame"})
			if err != nil {
				t.Error(err)
			}
			return c
		},
	})
}
