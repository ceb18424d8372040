package tcp_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/wgmux/wgmux/internal/carrier/lobby"
	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/tcp"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func dial(t *testing.T, address string) net.Conn {
	conn := testenv.Must(net.Dial("tcp", address))
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	return conn
}

func TestConformance(t *testing.T) {
	transporttest.Run(t, transporttest.Subject{Listen: listenTCP, Candidate: tcp.Candidate})
}

func TestClientBytes(t *testing.T) {
	l := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	client := echotest.Dial(t, tcp.Candidate(l.Addr().String()))
	server := testenv.Must(l.Accept())
	long := bytes.Repeat([]byte{7}, 0x0102)
	testenv.Must(0, client.Send([][]byte{{1, 2, 3}, bytes.Clone(long)}))
	want := slices.Concat([]byte{0, 3, 1, 2, 3, 1, 2}, long)
	got := make([]byte, len(want))
	testenv.Must(io.ReadFull(server, got))
	if !bytes.Equal(got, want) {
		t.Errorf("got % x", got)
	}
	server.Close()
	if err := client.End(); errors.Is(err, net.ErrClosed) || !strings.Contains(err.Error(), "closed the connection") {
		t.Errorf("after the server closed: %v", err)
	}
}

// Junk of any length meets neither an answer nor a close: the same connection
// is still served afterwards.
func TestListenerBytesAfterJunk(t *testing.T) {
	conn := dial(t, echotest.Serve(t, testenv.Must(tcp.Listen("127.0.0.1:0", tcp.ListenOptions{}))))
	random := rand.NewChaCha8([32]byte{})
	for _, size := range []int{0, 1, 48, 700, 0xffff} {
		junk := make([]byte, size)
		testenv.Must(random.Read(junk))
		testenv.Must(conn.Write(append([]byte{byte(size >> 8), byte(size)}, junk...)))
	}
	want := append([]byte{0, 148}, transporttest.Initiation(1, transport.Key{})...)
	got := make([]byte, len(want))
	for n := 0; n == 0; { // the first may share a batch with the junk
		testenv.Must(conn.Write(want))
		_ = conn.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
		n, _ = io.ReadFull(conn, got)
	}
	if !bytes.Equal(got, want) {
		t.Errorf("got % x", got)
	}
}

func TestStrangersLockNobodyOut(t *testing.T) {
	address := echotest.Serve(t, testenv.Must(tcp.Listen("127.0.0.1:0", tcp.ListenOptions{})))
	early := echotest.Dial(t, tcp.Candidate(address))
	early.Check(32, 32) // the second finds it accepted
	oldest := dial(t, address)
	for range lobby.Capacity {
		dial(t, address)
	}
	if _, err := oldest.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest stranger: got %v, want EOF", err)
	}
	echotest.Dial(t, tcp.Candidate(address)).Check(32, 0xffff)
	early.Check(32)
}

func listenTCP(address string) (transport.Listener, error) {
	return tcp.Listen(address, tcp.ListenOptions{})
}
