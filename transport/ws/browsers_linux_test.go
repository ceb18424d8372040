//go:build browsers && !small

package ws_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport/ws"
)

// TestBesideRealBrowsers lists each field in which our hello and request differ
// from those of an installed browser, and fails if the hello has gone stale.
// Browsers call home, so run it with no network but loopback.
func TestBesideRealBrowsers(t *testing.T) {
	cert := testcert.New(t, "localhost")
	pin := tlsconf.PinOf(cert.Leaf)
	for profile, command := range map[string][]string{
		"chrome": {
			"chromium", "--headless", "--no-sandbox", "--remote-debugging-port=0", "--user-data-dir=profile",
			"--ignore-certificate-errors-spki-list=" + base64.StdEncoding.EncodeToString(pin[:]),
		},
		"firefox": {"firefox-esr", "--headless", "--profile", "."}, // it refuses the certificate, so it sends no request
	} {
		t.Run(profile, func(t *testing.T) {
			l := testenv.Must(net.Listen("tcp", "127.0.0.1:0")).(*net.TCPListener)
			defer l.Close()
			_ = l.SetDeadline(time.Now().Add(time.Minute))
			browse(t, command, strings.Replace("wss://"+l.Addr().String(), "127.0.0.1", "localhost", 1))
			theirs := watch(l, cert)
			captured := filepath.Join(t.TempDir(), "hello")
			testenv.Check(t, os.WriteFile(captured, theirs.record, 0o600))
			for name, hello := range map[string]string{"built in": profile, "captured": captured} {
				c := testenv.Must(ws.Candidate(l.Addr().String(), ws.Options{ServerName: "localhost", Pin: cert.Pin, Token: secret.Token(), Hello: hello}))
				go func() { _, _ = c.Connect(t.Context(), nil) }()
				compare(t, name, theirs, watch(l, cert))
			}
		})
	}
}

func browse(t *testing.T, command []string, url string) {
	dir := t.TempDir()
	page := filepath.Join(dir, "page.html")
	testenv.Check(t, os.WriteFile(page, fmt.Appendf(nil, "<script>new WebSocket(%q)</script>", url), 0o600))
	browser := exec.Command(testenv.Program(t, command[0]), append(command[1:], "file://"+page)...)
	browser.Dir = dir
	browser.Env = append(browser.Environ(), "HOME="+dir)
	browser.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	testenv.Check(t, browser.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-browser.Process.Pid, syscall.SIGKILL)
		_ = browser.Wait()
	})
}

type visit struct {
	record  []byte
	request []string
}

type tapped struct {
	net.Conn
	io.Reader
}

func (c tapped) Read(p []byte) (int, error) { return c.Reader.Read(p) }

func watch(l net.Listener, cert testcert.Cert) (v visit) {
	conn := testenv.Must(l.Accept())
	defer conn.Close()
	var raw bytes.Buffer
	secured := tls.Server(tapped{conn, io.TeeReader(conn, &raw)}, testenv.Must(tlsconf.Server(cert.CertFile, cert.KeyFile, nil)))
	for lines := bufio.NewScanner(secured); lines.Scan() && lines.Text() != ""; {
		v.request = append(v.request, lines.Text())
	}
	v.record = raw.Bytes()
	return v
}

func compare(t *testing.T, name string, theirs, ours visit) {
	want := helloFields(theirs.record)
	got := helloFields(ours.record)
	all := maps.Clone(want)
	maps.Copy(all, got)
	for _, field := range slices.Sorted(maps.Keys(all)) {
		if got[field] == want[field] {
			continue
		}
		report := t.Errorf
		if field == "extension 16" && strings.HasSuffix(t.Name(), "firefox") { // it offers HTTP/2 as well
			report = t.Logf
		}
		report("%s, %s: ours %s, theirs %s", name, field, got[field], want[field])
	}
	if theirs.request != nil {
		t.Logf("%s: %d fields of the hello compared\nours:\n%s\ntheirs:\n%s", name, len(all), strings.Join(ours.request, "\n"), strings.Join(theirs.request, "\n"))
	}
}

// helloFields leaves out what a browser draws anew each time.
func helloFields(record []byte) map[string]string {
	s := cryptobyte.String(record[5+4+2+32:])
	var session, suites, compression, extensions, data cryptobyte.String
	s.ReadUint8LengthPrefixed(&session)
	s.ReadUint16LengthPrefixed(&suites)
	s.ReadUint8LengthPrefixed(&compression)
	s.ReadUint16LengthPrefixed(&extensions)
	fields := map[string]string{
		"versions": fmt.Sprintf("%x %x", record[1:3], record[9:11]), "session ID": fmt.Sprint(len(session)),
		"suites": words(suites), "compression": fmt.Sprintf("%x", compression),
	}
	var order []string
	var id []byte
	for extensions.ReadBytes(&id, 2) && extensions.ReadUint16LengthPrefixed(&data) {
		number := int(id[0])<<8 | int(id[1])
		name := fmt.Sprint("extension ", number)
		if words(id) == grease {
			name = fmt.Sprint(grease, " of ", len(data))
		}
		order = append(order, name)
		fields[name] = extensionField(number, data)
	}
	if strings.HasPrefix(order[0], grease) { // Chrome shuffles the rest
		slices.Sort(order[1 : len(order)-1])
	}
	fields["order"] = strings.Join(order, ", ")
	return fields
}

func extensionField(id int, data cryptobyte.String) (text string) {
	const groups, signatures, versions, keyShares, ech = 10, 13, 43, 51, 0xfe0d
	switch id {
	case groups, signatures:
		return words(data)
	case versions:
		return words(data[1:])
	case ech:
		return fmt.Sprintf("%x, a key of %d bytes, a length of 32n+%d", data[:3], data[7], len(data)%32)
	case keyShares:
		var group []byte
		var key cryptobyte.String
		for data.Skip(2); data.ReadBytes(&group, 2) && data.ReadUint16LengthPrefixed(&key); {
			text += fmt.Sprint(words(group), ":", len(key), " ")
		}
		return text
	}
	return fmt.Sprintf("[%x]", data)
}

const grease = "GREASE"

func words(data []byte) string {
	var all []string
	for word := range slices.Chunk(data, 2) {
		if word[0] == word[1] && word[0]&15 == 10 {
			all = append(all, grease)
		} else {
			all = append(all, fmt.Sprintf("%x", word))
		}
	}
	return strings.Join(all, " ")
}
