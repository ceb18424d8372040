package quic

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestTemplates(t *testing.T) {
	for template, want := range map[string]string{
		defaultTemplate: "/.well-known/masque/udp/2001%3Adb8%3A%3A1/53/",
		"/masque?h={target_host}&p={target_port}": "/masque?h=2001%3Adb8%3A%3A1&p=53",
		"/masque{?target_host,target_port}":       "/masque?target_host=2001%3Adb8%3A%3A1&target_port=53",
		"/{target_host}":                          "",
		"/{target_host}/{target_port":             "",
		"{target_host}/{target_port}":             "",
		"/\r\n{target_host}/{target_port}":        "",
	} {
		if got, err := targetPath(template, "[2001:db8::1]:53"); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", template, got, err)
		}
	}
}

func TestServerThatDoesNotAnnounceExtendedConnect(t *testing.T) {
	cert := testcert.New(t)
	config := testenv.Must(tlsconf.Server(cert.CertFile, cert.KeyFile, nil))
	config.NextProtos = []string{http3.NextProtoH3}
	server := testenv.Must(quicgo.ListenAddr("127.0.0.1:0", config, &quicgo.Config{EnableDatagrams: true}))
	defer server.Close()
	go func() {
		conn := testenv.Must(server.Accept(t.Context()))
		testenv.Must(0, startHTTP3(t.Context(), conn)) // whose SETTINGS have only datagrams
		const status200 = "\x00\x00\xd9"
		testenv.Must(testenv.Must(conn.AcceptStream(t.Context())).Write(appendFrame(nil, frameHeaders, []byte(status200))))
	}()
	path, err := candidate(server.Addr().String(), cert).Connect(t.Context(), nil)
	testenv.Check(t, err)
	path.Close()
}

func TestFollowsOneRedirectOnTheSameConnection(t *testing.T) {
	cert := testcert.New(t)
	var requests atomic.Int32
	address := stockServer(t, cert, true, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if next := map[string]string{"first.test": "second.test", "second.test": "right.test"}[r.Host]; next != "" {
			w.Header().Set("Location", "https://"+next+r.URL.Path)
			w.WriteHeader(http.StatusPermanentRedirect)
			return
		}
		w.(http.Flusher).Flush()
		stream := w.(http3.HTTPStreamer).HTTPStream()
		for {
			datagram, err := stream.ReceiveDatagram(r.Context())
			if err != nil {
				return
			}
			_ = stream.SendDatagram(datagram)
		}
	})
	echotest.Dial(t, testenv.Must(Candidate(address, Options{Host: "second.test", Pin: cert.Pin}))).Check(32, 1000)
	_, err := testenv.Must(Candidate(address, Options{Host: "first.test", Pin: cert.Pin})).Connect(t.Context(), nil)
	if !strings.Contains(fmt.Sprint(err), "308") || requests.Load() != 4 {
		t.Errorf("after %d requests: %v", requests.Load(), err)
	}
}

func TestBadStreamsGetAStockServersAnswer(t *testing.T) {
	cert := testcert.New(t)
	stock := stockServer(t, cert, true, http.NotFound)
	ours := echotest.Serve(t, testenv.Must(Listen("127.0.0.1:0", ListenOptions{CertFile: cert.CertFile, KeyFile: cert.KeyFile})))
	config := testenv.Must(tlsconf.Client("a.test", "", cert.Pin))
	config.NextProtos = []string{http3.NextProtoH3}
	answer := func(address string, streams []string) string {
		conn := testenv.Must(quicgo.DialAddr(t.Context(), address, config, nil))
		for _, text := range streams {
			text, ends := strings.CutSuffix(text, "END")
			if stream, err := conn.OpenUniStream(); err == nil {
				_, _ = io.WriteString(stream, text) // the server may have hung up
				if ends {
					stream.Close()
				}
			}
		}
		<-conn.Context().Done()
		closed, _ := errors.AsType[*quicgo.ApplicationError](context.Cause(conn.Context()))
		return fmt.Sprint(closed)
	}
	const control = "\x00\x04\x00"
	for name, streams := range map[string][]string{
		"two control streams": {control, control},
		"two encoders":        {control, "\x02", "\x02"},
		"two decoders":        {control, "\x03", "\x03"},
		"a push":              {control, "\x01"},
		"an early end":        {"\x00END"},
		"an end":              {control + "END"},
		"no settings":         {"\x00\x07\x01\x00"},
	} {
		if got, want := answer(ours, streams), answer(stock, streams); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
