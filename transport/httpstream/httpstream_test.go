package httpstream_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/httpstream"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/transport/ws"
)

const (
	path  = "/hidden path"
	token = "sesame"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listenOptions(cert testcert.Cert) ws.ListenOptions {
	return ws.ListenOptions{Path: path, Token: token, CertFile: cert.CertFile, KeyFile: cert.KeyFile, NoTLS: cert.CertFile == ""}
}

func TestConformance(t *testing.T) {
	for name, cert := range map[string]testcert.Cert{"http": {}, "https": testcert.New(t)} {
		t.Run(name, func(t *testing.T) {
			o := httpstream.Options{Path: path, Token: token, CAFile: cert.CertFile, NoTLS: name == "http"}
			transporttest.Run(t, transporttest.Subject{
				Listen:    func(address string) (transport.Listener, error) { return ws.Listen(address, listenOptions(cert)) },
				Candidate: func(address string) transport.Candidate { return testenv.Must(httpstream.Candidate(address, o)) },
			})
		})
	}
}
