package ws_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/ws"
)

// The handshake needs the server name front.test, and the request the Host
// inner.test. The location is the one in docs/transports.md.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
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
}
`

func freeAddresses() (a, b string) {
	first := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	second := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer first.Close()
	defer second.Close()
	return first.Addr().String(), second.Addr().String()
}

func startNginx(t *testing.T, protocol, relay string, cert testcert.Cert) (secure, plain string) {
	program := testenv.Program(t, "nginx")
	dir := t.TempDir()
	secure, plain = freeAddresses()
	config := strings.NewReplacer("SECURE", secure, "PLAIN", plain, "RELAY", relay, "PROTOCOL", protocol, "CERT", cert.CertFile, "KEY", cert.KeyFile)
	testenv.Must(0, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config.Replace(nginxConfig)), 0o600))
	nginx := exec.CommandContext(t.Context(), program, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	nginx.Stderr = t.Output()
	testenv.Must(0, nginx.Start())
	t.Cleanup(func() { _ = nginx.Wait() })
	for range 3000 {
		if _, err := os.Stat(filepath.Join(dir, "nginx.pid")); err == nil { // written after the ports are open
			return secure, plain
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatal("nginx did not start")
	return "", ""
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
