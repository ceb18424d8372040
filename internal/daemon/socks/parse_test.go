package socks

import (
	"bytes"
	"io"
	"net/netip"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestAuthFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{"a:b #:c", "\ufeffa:b #:c\r\n", "\n a:b #:c \n\n", "\xff\xfea\x00:\x00b\x00 \x00#\x00:\x00c\x00"} {
		l, err := parseLogin([]byte(text))
		if err != nil || !l.admits("a", "b #:c") || l.admits("a:b #", "c") || l.admits("a", "b") {
			t.Errorf("%q is misread: %v", text, err)
		}
	}
	for _, text := range []string{"", "HUSH", "a:", ":HUSH", "a: HUSH", `"a:HUSH"`, "a:HUSH\nb:c", "a:" + strings.Repeat("HUSH", 64)} {
		if _, err := parseLogin([]byte(text)); err == nil || strings.Contains(err.Error(), "HUSH") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzLogin(f *testing.F) {
	f.Add([]byte("a:b\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if l, err := parseLogin(data); err == nil && l.admits("", "") {
			t.Error("it admits a client without a password")
		}
	})
}

func FuzzNegotiate(f *testing.F) {
	l := testenv.Must(parseLogin([]byte("a:b")))
	f.Add([]byte("\x05\x02\x00\x02\x01\x01a\x01b\x05\x01\x00" + named(echo)))
	f.Add([]byte(connectSOCKS + named(echo)))
	f.Fuzz(func(t *testing.T, data []byte) {
		conn := struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(data), io.Discard}
		if _, err := negotiate(conn, l); err == nil && !bytes.Contains(data, []byte("\x01\x01a\x01b")) {
			t.Error("it takes a request without the password")
		}
	})
}

func FuzzDatagram(f *testing.F) {
	f.Add([]byte("\x00\x00\x00" + named(echo) + "data"))
	f.Add(appendAddress(make([]byte, datagramPrefix), netip.MustParseAddrPort("[fd99::1]:53")))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		to, data, err := parseDatagram(datagram)
		if err != nil {
			return
		}
		again, same, err := parseDatagram([]byte("\x00\x00\x00" + named(to) + string(data)))
		if err != nil || again != to || !bytes.Equal(same, data) || !bytes.HasSuffix(datagram, data) {
			t.Errorf("%v has become %v: %v", to, again, err)
		}
	})
}
