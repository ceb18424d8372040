package ws_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/testkit/testnginx"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/ws"
)

// The handshake needs the server name front.test, and the request the Host
// inner.test. The location is the one in docs/transports.md.
const nginxConfig = `
	ssl_protocols PROTOCOL;
	server { listen SECURE ssl default_server; listen PLAIN default_server; ssl_reject_handshake on; return 403; }
	ssl_certificate "CERT";
	ssl_certificate_key "KEY";
	server { listen SECURE ssl; server_name front.test; return 403; }
	server {
		listen SECURE ssl;
		listen PLAIN;
		server_name inner.test;
		location = /tunnel {
			proxy_pass http://RELAY;
			proxy_http_version 1.1;
			proxy_set_header Upgrade $http_upgrade;
			proxy_set_header Connection upgrade;
			proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
			proxy_read_timeout 1h;
		}
	}
`

func startNginx(t *testing.T, protocol, relay string, cert testcert.Cert) (secure, plain string) {
	config := strings.NewReplacer("RELAY", relay, "PROTOCOL", protocol, "CERT", cert.CertFile, "KEY", cert.KeyFile)
	return testnginx.Start(t, config.Replace(nginxConfig))
}

func TestClientsBehindNginxAreToldApart(t *testing.T) {
	relay := testenv.Must(ws.Listen("127.0.0.1:0", ws.ListenOptions{Path: "/tunnel", NoTLS: true}))
	defer relay.Close()
	sources := make(chan fair.Source, 1)
	go relay.Serve(func(flow transport.Flow, _ [][]byte) transport.Receiver { //nolint:errcheck // ends with Close
		sources <- flow.(interface{ Source() fair.Source }).Source()
		return nil
	})
	_, plain := startNginx(t, "TLSv1.3", relay.Addr().String(), testcert.New(t))
	c := testenv.Must(ws.Candidate(plain, ws.Options{Path: "/tunnel", Host: "inner.test", NoTLS: true}))
	path := testenv.Must(c.Connect(t.Context(), nil))
	defer path.Close()
	testenv.Check(t, path.Send([][]byte{{1}}))
	loopback := relay.Addr().Addr()
	if got := <-sources; !slices.Equal(got, fair.From(loopback).Behind(loopback)) {
		t.Errorf("the source is %v", got)
	}
}

func TestThroughNginx(t *testing.T) {
	for _, protocol := range []string{"TLSv1.2", "TLSv1.3"} {
		t.Run(protocol, func(t *testing.T) {
			cert := testcert.New(t, "front.test")
			relay := testenv.Must(ws.Listen("127.0.0.1:0", ws.ListenOptions{Path: "/tunnel", Token: token, NoTLS: true}))
			secure, plain := startNginx(t, protocol, echotest.Serve(t, relay), cert)
			right := ws.Options{Path: "/tunnel", Token: token, Host: "inner.test", ServerName: "front.test", CAFile: cert.CertFile}
			client := echotest.Dial(t, testenv.Must(ws.Candidate(secure, right)))
			client.Check(32, 1452, 0xffff)
			echotest.Dial(t, testenv.Must(ws.Candidate(plain, ws.Options{Path: "/tunnel", Token: token, Host: "inner.test", NoTLS: true}))).Check(32, 1452, 0xffff)

			refused := func(o ws.Options, want string) {
				if _, err := testenv.Must(ws.Candidate(secure, o)).Connect(t.Context(), nil); !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("got %v, want %q", err, want)
				}
			}
			noHost := right
			noName := right
			noHost.Host = ""
			noName.ServerName = ""
			refused(noHost, "403")
			refused(noName, "TLS handshake")

			relay.Close()
			if err := client.End(); !strings.Contains(err.Error(), "closed the connection") {
				t.Errorf("after the relay stopped: %v", err)
			}
			refused(right, "is the relay running")
		})
	}
}
