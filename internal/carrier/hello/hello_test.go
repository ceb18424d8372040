//go:build !small

package hello

import (
	"bytes"
	"crypto/tls"
	"encoding/hex"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	utls "github.com/refraction-networking/utls"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
)

const name = "a.test"

// A server shakes hands, unless its filter objects, and then only reads.
type server struct {
	testcert.Cert
	dialer transport.Dialer

	mu     sync.Mutex
	hellos []*tls.ClientHelloInfo
}

func newServer(t *testing.T, filter func(*tls.ClientHelloInfo)) *server {
	s := &server{Cert: testcert.New(t, name)}
	config := testenv.Must(tlsconf.Server(s.CertFile, s.KeyFile, nil))
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		s.mu.Lock()
		s.hellos = append(s.hellos, hello)
		s.mu.Unlock()
		filter(hello)
		return nil, nil
	}
	l := testenv.Must(tls.Listen("tcp", "127.0.0.1:0", config))
	t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(io.Discard, conn)
			}()
		}
	}()
	s.dialer = transport.Candidate{Protocol: firewall.TCP}.Dialer(netip.MustParseAddrPort(l.Addr().String()), nil)
	return s
}

func passAll(*tls.ClientHelloInfo) {}

func (s *server) seen() []*tls.ClientHelloInfo {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.hellos)
}

func (s *server) client(profile string) *Client {
	return testenv.Must(New(Options{ServerName: name, Pin: s.Pin, Profile: profile}))
}

func (s *server) dial(t *testing.T, c *Client) *Conn {
	t.Helper()
	conn, err := c.Dial(t.Context(), s.dialer)
	testenv.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func isSafari(hello *tls.ClientHelloInfo) bool {
	const ech = 0xfe0d
	return !slices.Contains(hello.Extensions, ech)
}

func TestAnotherBrowserPassesWhereSafariDoesNot(t *testing.T) {
	for fate, stop := range map[string]func(net.Conn){
		"reset":   func(conn net.Conn) { conn.Close() },
		"dropped": func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) },
	} {
		t.Run(fate, func(t *testing.T) {
			t.Parallel()
			s := newServer(t, func(hello *tls.ClientHelloInfo) {
				if isSafari(hello) {
					stop(hello.Conn)
				}
			})
			c := s.client("")
			if conn := s.dial(t, c); conn.Browser == web.Safari || !slices.ContainsFunc(s.seen(), isSafari) {
				t.Errorf("connected as browser %d, after %d hellos", conn.Browser, len(s.seen()))
			}
			if got := c.profiles[c.preferred.Load()].browser; got == web.Safari {
				t.Error("the next dial would begin with Safari again")
			}
		})
	}
}

func TestSafariPassesWhereECHDoesNot(t *testing.T) {
	s := newServer(t, func(hello *tls.ClientHelloInfo) {
		if slices.Contains(hello.Extensions, echID) {
			hello.Conn.Close()
		}
	})
	if conn := s.dial(t, s.client("")); conn.Browser != web.Safari {
		t.Errorf("connected as browser %d", conn.Browser)
	}
}

func TestAFrozenConnectionCountsAgainstItsProfile(t *testing.T) {
	s := newServer(t, passAll)
	c := s.client("")
	for writes, want := range []int32{0, 0, 0, 1} {
		conn := s.dial(t, c)
		c.preferred.Store(conn.profile)
		for range writes {
			testenv.Must(conn.Write([]byte("anyone?")))
		}
		conn.Close()
		if moved := c.wrap(c.preferred.Load() + 3 - conn.profile); moved != want {
			t.Errorf("after %d unanswered writes, the choice moved by %d", writes, moved)
		}
	}
}

func TestEveryProfileChecksTheCertificate(t *testing.T) {
	s := newServer(t, passAll)
	other := testcert.New(t, name)
	for _, profile := range []string{chromeName, firefoxName, safariName, goName, save(t, record(chromeSpec))} {
		for want, o := range map[string]Options{
			"has the pin":       {ServerName: name, Pin: other.Pin},
			"not " + other.Pin:  {ServerName: name, Pin: other.Pin, CAFile: s.CertFile},
			"unknown authority": {ServerName: name, CAFile: other.CertFile},
			"not b.test":        {ServerName: "b.test", CAFile: s.CertFile},
		} {
			o.Profile = profile
			_, err := testenv.Must(New(o)).Dial(t.Context(), s.dialer)
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "<nil>") {
				t.Errorf("%s: got %v, want %q", profile, err, want)
			}
		}
	}
}

func TestChromeVariesAsChromeDoes(t *testing.T) {
	s := newServer(t, passAll)
	for _, profile := range []string{chromeName, save(t, record(chromeSpec))} {
		c := s.client(profile)
		places := map[int]bool{}
		greases := map[tls.SignatureScheme]bool{}
		for range 12 {
			s.dial(t, c)
			hello := s.seen()[len(s.seen())-1]
			places[slices.Index(hello.Extensions, trustAnchorsID)] = true
			greases[hello.SignatureSchemes[0]] = true
			ends := isGREASE(hello.Extensions[0]) && isGREASE(hello.Extensions[len(hello.Extensions)-1])
			if !ends || hello.ServerName != name || !slices.Equal(hello.SupportedProtos, []string{alpn}) {
				t.Fatalf("%s sent %+v", profile, hello)
			}
		}
		if len(places) == 1 || len(greases) == 1 {
			t.Errorf("%s: places of one extension %v, first signature schemes %v", profile, places, greases)
		}
	}
}

const capturedName = "private.test"

// record returns what a capture of a spec's hello would hold.
func record(newSpec func() (*utls.ClientHelloSpec, error)) []byte {
	raw := testenv.Must(prepare(nil, testenv.Must(newSpec()), &utls.Config{ServerName: capturedName})).HandshakeState.Hello.Raw
	return append([]byte{22, 3, 1, byte(len(raw) >> 8), byte(len(raw))}, raw...)
}

func stock(id utls.ClientHelloID) []byte {
	return record(func() (*utls.ClientHelloSpec, error) {
		spec, err := utls.UTLSIdToSpec(id)
		return &spec, err
	})
}

func save(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "hello")
	testenv.Check(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestACaptureIsAProfile(t *testing.T) {
	s := newServer(t, passAll)
	safari := stock(utls.HelloSafari_26_3)
	want := utls.UnmarshalClientHello(safari[recordHeader:]).CipherSuites[1:] // after GREASE
	text := hex.EncodeToString(safari)
	for form, profile := range map[string]string{
		"raw":          save(t, safari),
		"whole stream": save(t, append(slices.Clone(safari), 20, 3, 3, 0, 1, 1)),
		"hex":          save(t, []byte("\ufeff"+strings.ToUpper(text[:60])+"\r\n"+text[60:]+"\r\n")),
		"inline":       testenv.Must(Inline(save(t, safari))),
	} {
		s.dial(t, s.client(profile))
		got := s.seen()[len(s.seen())-1]
		if !slices.Equal(got.CipherSuites[1:], want) || got.ServerName != name || !slices.Equal(got.SupportedProtos, []string{alpn}) {
			t.Errorf("%s: sent %+v", form, got)
		}
	}
}

func TestACaptureOfAResumedSessionOffersNoEarlyData(t *testing.T) {
	s := newServer(t, passAll)
	resumed := record(func() (*utls.ClientHelloSpec, error) {
		spec, err := firefoxSpec()
		spec.Extensions = append(spec.Extensions, &utls.GenericExtension{Id: earlyDataID})
		return spec, err
	})
	s.dial(t, s.client(save(t, resumed)))
}

func TestAnInlineCaptureKeepsOnlyItsShape(t *testing.T) {
	fixed := func() string { // Firefox draws its ECH suite
		for {
			if r := record(firefoxSpec); bytes.Contains(r, []byte{0xfe, 0x0d, 1, 0x19, 0, 0, 1, 0, 1}) {
				return testenv.Must(Inline(save(t, r)))
			}
		}
	}
	text := fixed()
	if text != fixed() || len(text) > 500 || IsFile(text) {
		t.Errorf("two captures of one browser differ, or take %d characters", len(text))
	}
	if bytes.Contains(testenv.Must(loadCapture(text)).record, []byte(capturedName)) {
		t.Error("the name of the captured site travels")
	}
}

func TestBadCaptures(t *testing.T) {
	twoTickets := record(func() (*utls.ClientHelloSpec, error) {
		spec, err := firefoxSpec()
		spec.Extensions = append(spec.Extensions, &utls.GenericExtension{Id: sessionTicketID})
		return spec, err
	})
	for want, profile := range map[string]string{
		"chrome, firefox, safari": "chromium",
		"not a ClientHello":       save(t, []byte("GET / HTTP/1.1\r\n")),
		"two TCP segments":        save(t, record(chromeSpec)[:1400]),
		"does not offer TLS 1.3":  save(t, stock(utls.HelloChrome_58)),
		"cannot be imitated":      save(t, twoTickets),
		"cut short or damaged":    testenv.Must(Inline(save(t, record(chromeSpec))))[:100],
	} {
		if _, err := New(Options{ServerName: name, Profile: profile}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzCapture(f *testing.F) {
	cert := testcert.New(f, name)
	config := testenv.Must(tlsconf.Server(cert.CertFile, cert.KeyFile, nil))
	f.Add(scrub(record(safariSpec)))
	f.Add(scrub(record(chromeSpec)))
	f.Add(scrub(record(firefoxSpec)))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := parseCapture(data)
		if err != nil {
			return
		}
		if _, err := parseCapture(scrub(c.record)); err != nil {
			t.Errorf("a capture is usable only until it is scrubbed: %v", err)
		}
		// The server may refuse it, or ask for another key, but the process must live.
		for _, curves := range [][]tls.CurveID{nil, {tls.CurveP384}} {
			near, far := net.Pipe()
			testenv.Check(t, near.SetDeadline(time.Now().Add(time.Second)))
			config := config.Clone()
			config.CurvePreferences = curves
			go func() {
				defer far.Close()
				_ = tls.Server(far, config).Handshake()
			}()
			client := &Client{config: &tls.Config{ServerName: name, InsecureSkipVerify: true}}
			_, _ = mimic(c.browser, c.spec).shake(t.Context(), client, near)
			near.Close()
		}
	})
}
