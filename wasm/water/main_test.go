package water

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/testkit/wasmtest"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/wasm"
)

const (
	loopback = "127.0.0.1:0"
	patience = 30 * time.Second // only turns a hang into a failure
)

var key = []byte("a key")

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// The guest in Go is slow to build and compile, so it is made once.
var loadOwn = sync.OnceValues(func() (*Module, error) {
	dir, err := os.MkdirTemp("", "water-test")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path, err := wasmtest.Build(dir, "github.com/wgmux/wgmux/wasm/water/testdata/guest")
	if err != nil {
		return nil, err
	}
	return Load(path, wasm.Options{AllowUnsigned: true})
})

func own(t testing.TB) *Module { return must(loadOwn())(t) }

// theirs returns a module from WATER's transport/v1/testdata.
func theirs(t testing.TB, name string) *Module {
	dir := os.Getenv("WGMUX_WATER_MODULES")
	if dir == "" {
		t.Skip("WGMUX_WATER_MODULES does not name a folder with WATER's plain.wasm and reverse.wasm")
	}
	m, _ := load(t, filepath.Join(dir, name))
	return m
}

// eachPlain runs f with our guest, and with WATER's module that changes nothing.
func eachPlain(t *testing.T, f func(t *testing.T, m *Module, config []byte)) {
	t.Run("own", func(t *testing.T) { f(t, own(t), key) })
	t.Run("plain.wasm", func(t *testing.T) { f(t, theirs(t, "plain.wasm"), nil) })
}

func load(t testing.TB, path string) (*Module, *testenv.Log) {
	t.Helper()
	l := new(testenv.Log)
	m := must(Load(path, wasm.Options{AllowUnsigned: true, Logger: slog.New(slog.NewTextHandler(l, nil))}))(t)
	t.Cleanup(func() { m.Close() })
	return m, l
}

// must turns a result into its value, or fails the test.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %q", err, text)
	}
}

func subject(t testing.TB, m *Module, config []byte) transporttest.Subject {
	return transporttest.Subject{
		Listen:    func(address string) (transport.Listener, error) { return m.Listen(address, config) },
		Candidate: func(address string) transport.Candidate { return must(m.Candidate(address, config))(t) },
	}
}

// listen listens through m, or if that is nil, on plain TCP.
func listen(t testing.TB, m *Module, config []byte) net.Listener {
	l := must(net.Listen("tcp", loopback))(t)
	if m != nil {
		l = must(m.NewListener(l, config))(t)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

// connect returns both ends of a connection. A nil module means plain TCP.
func connect(t testing.TB, clientModule, serverModule *Module, config []byte) (client, server net.Conn) {
	t.Helper()
	l := listen(t, serverModule, config)
	dial := net.Dial
	if clientModule != nil {
		dial = (&Dialer{Module: clientModule, Config: config}).Dial
	}
	accepted := make(chan net.Conn, 1)
	go func() {
		c, _ := l.Accept()
		accepted <- c
	}()
	client = must(dial("tcp", l.Addr().String()))(t)
	server = <-accepted
	for _, c := range []net.Conn{client, server} {
		t.Cleanup(func() { c.Close() })
		if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
			t.Fatal(err)
		}
	}
	return client, server
}

func random(size int) []byte {
	b := make([]byte, size)
	rand.Read(b)
	return b
}

// transfer writes sent to one end, and expects want at the other.
func transfer(from, to net.Conn, sent, want []byte) error {
	written := make(chan error, 1)
	go func() {
		_, err := from.Write(sent)
		written <- err
	}()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(to, got); err != nil {
		return err
	}
	if !bytes.Equal(got, want) {
		return fmt.Errorf("the bytes differ; got %.16x, want %.16x", got, want)
	}
	return <-written
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}
