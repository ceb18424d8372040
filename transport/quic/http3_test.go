package quic

// Here the other end is quic-go's own HTTP/3, as a check on h3.go.

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func stockServer(t *testing.T, cert testcert.Cert, datagrams bool, handler http.HandlerFunc) string {
	udp := testenv.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	server := &http3.Server{TLSConfig: testenv.Must(tlsconf.Server(cert.CertFile, cert.KeyFile, nil)), EnableDatagrams: datagrams, Handler: handler}
	go func() { _ = server.Serve(udp) }()
	t.Cleanup(func() {
		server.Close()
		udp.Close()
	})
	return udp.LocalAddr().String()
}

func TestClientAgainstStockServer(t *testing.T) {
	cert := testcert.New(t)
	address := stockServer(t, cert, true, func(w http.ResponseWriter, r *http.Request) {
		got := fmt.Sprintln(r.Method, r.Proto, r.Host, r.URL.EscapedPath(), r.Header)
		if got != "CONNECT connect-udp b.test /.well-known/masque/udp/2001%3Adb8%3A%3A1/53/ map[Authorization:[Bearer sesame] Capsule-Protocol:[?1]]\n" {
			t.Errorf("the request was %s", got)
		}
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusOK)
		w.(http.Flusher).Flush()
		stream := w.(http3.HTTPStreamer).HTTPStream()
		defer stream.Close()
		for {
			datagram, err := stream.ReceiveDatagram(r.Context())
			if err != nil || string(datagram) == "\x00bye" {
				return
			}
			_ = stream.SendDatagram(datagram)
		}
	})
	client := echotest.Dial(t, testenv.Must(Candidate(address, Options{Target: "[2001:db8::1]:53", Host: "b.test", Pin: cert.Pin, Token: token})))
	client.Check(32, 3000)
	testenv.Must(0, client.Send([][]byte{[]byte("bye")}))
	if err := client.End(); !strings.Contains(err.Error(), "closed the tunnel") {
		t.Errorf("after the request ended: %v", err)
	}

	_, err := candidate(stockServer(t, cert, false, http.NotFound), cert).Connect(t.Context(), nil)
	if !strings.Contains(fmt.Sprint(err), "without the datagrams") {
		t.Errorf("an ordinary HTTP/3 server: %v", err)
	}
}

func TestListenerAgainstStockClient(t *testing.T) {
	cert := testcert.New(t)
	site := t.TempDir()
	testenv.Must(0, os.WriteFile(filepath.Join(site, "index.html"), []byte("recipes"), 0o600))
	address := echotest.Serve(t, testenv.Must(Listen("127.0.0.1:0", ListenOptions{CertFile: cert.CertFile, KeyFile: cert.KeyFile, Token: token, Site: site})))
	config := testenv.Must(tlsconf.Client("a.test", "", cert.Pin))
	config.NextProtos = []string{http3.NextProtoH3}
	conn := testenv.Must(quicgo.DialAddr(t.Context(), address, config, &quicgo.Config{EnableDatagrams: true}))
	defer hangUp(conn)
	client := (&http3.Transport{EnableDatagrams: true}).NewClientConn(conn)

	page := testenv.Must(client.RoundTrip(testenv.Must(http.NewRequest(http.MethodGet, "https://a.test/", nil)))) //nolint:bodyclose // on the next line
	defer page.Body.Close()
	if body := testenv.Must(io.ReadAll(page.Body)); string(body) != "recipes" {
		t.Errorf("the site shows %q", body)
	}

	connect := func(path string, token web.Token) (*http3.RequestStream, string) {
		stream := testenv.Must(client.OpenRequestStream(t.Context()))
		target := &url.URL{Scheme: "https", Host: "a.test", Path: path}
		testenv.Must(0, stream.SendRequestHeader(&http.Request{Method: http.MethodConnect, Proto: protocol, URL: target, Header: token.Header()}))
		response := testenv.Must(stream.ReadResponse()) //nolint:bodyclose // it ends with the connection
		response.Header.Del("Date")
		return stream, string(testenv.Must(httputil.DumpResponse(response, response.StatusCode != http.StatusOK)))
	}
	const right = "/.well-known/masque/udp/192.0.2.1/53/"
	_, wrongPath := connect("/other", token)
	if _, wrongToken := connect(right, "guess"); wrongPath != wrongToken || !strings.Contains(wrongPath, "405") {
		t.Errorf("a wrong path got %q, and a wrong token %q", wrongPath, wrongToken)
	}
	stream, granted := connect(right, token)
	if !strings.Contains(granted, "200 OK") || !strings.Contains(granted, "Capsule-Protocol: ?1") {
		t.Fatalf("got %q", granted)
	}
	if _, second := connect(right, token); !strings.Contains(second, "400") {
		t.Errorf("a second tunnel got %q", second)
	}

	packet := transporttest.Data(1, 1, 64)
	testenv.Must(0, stream.SendDatagram(slices.Concat([]byte{9}, transporttest.Data(1, 2, 64)))) // an unknown context
	testenv.Must(0, stream.SendDatagram(slices.Concat([]byte{1, 0xab, 0xcd, 2, 2}, packet[40:])))
	testenv.Must(0, stream.SendDatagram(slices.Concat([]byte{1, 0xab, 0xcd, 1, 2}, packet[:40])))
	if got := testenv.Must(stream.ReceiveDatagram(t.Context())); !bytes.Equal(got, append([]byte{0}, packet...)) {
		t.Errorf("got % x", got)
	}
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte{frameSettings, 4, 8, 1, settingDatagram, 1})
	f.Add([]byte{frameSettings, 1, 0x40})
	f.Add([]byte{0x21, 1, 0, frameHeaders, 3, 0, 0, 0xd9})
	f.Add([]byte{frameHeaders, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, input []byte) {
		if s, err := readSettings(bytes.NewReader(input)); err == nil && s.datagrams && !slices.Contains(input, settingDatagram) {
			t.Error("datagrams were enabled by nothing")
		}
		if r, err := readResponse(bytes.NewReader(input)); err == nil && (r.status < 200 || r.status > 599) {
			t.Errorf("a final status of %d", r.status)
		}
	})
}
