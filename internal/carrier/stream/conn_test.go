package stream

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func plain(conn net.Conn) *Conn {
	s := NewSocket(conn)
	return New(s, s)
}

func tcpPair(t *testing.T) (near *Conn, far net.Conn) {
	l := testenv.Must(ListenTCP("127.0.0.1:0"))
	defer l.Close()
	near = plain(testenv.Must(net.Dial("tcp", l.Addr().String())))
	far = testenv.Must(l.Accept())
	t.Cleanup(func() {
		near.Close()
		far.Close()
	})
	return near, far
}

// bytewise is a layer that cuts its output as small as it can.
type bytewise struct{ *Socket }

func (b bytewise) Write(p []byte) (int, error) {
	for i := range p {
		if _, err := b.Socket.Write(p[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(p), nil
}

func TestBatchIsOneWrite(t *testing.T) {
	near, far := net.Pipe() // where a read sees one write
	s := NewSocket(near)
	c := New(s, bytewise{s})
	defer c.Close()
	if err := c.Send([][]byte{[]byte("ab"), make([]byte, 1<<16), []byte("c")}); err != nil {
		t.Fatal(err)
	}
	buf := make([]byte, 100)
	if got := string(buf[:testenv.Must(far.Read(buf))]); got != "\x00\x02ab\x00\x01c" || c.Dropped() != 1 {
		t.Errorf("got %q and %d drops, want two frames and the oversize packet counted", got, c.Dropped())
	}
}

func TestDropsTearNoFrame(t *testing.T) {
	near, far := tcpPair(t)
	const total = 20000
	packet := func(i uint64) []byte {
		p := bytes.Repeat([]byte{byte(i)}, 1000+int(i%400))
		binary.BigEndian.PutUint64(p, i)
		return p
	}
	for i := range uint64(total) {
		if err := near.Send([][]byte{packet(i)}); err != nil {
			t.Fatal(err)
		}
	}
	var got, next uint64
	go func() { // on a slow machine the tail grows stale, and then nothing else ends the test
		for near.Send([][]byte{transporttest.Initiation(1, transport.Key{})}) == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	receiver := plain(far)
	_ = receiver.Receive(func(packets [][]byte) {
		for _, p := range packets {
			if len(p) >= 1000 {
				i := binary.BigEndian.Uint64(p)
				if i < next || !bytes.Equal(p, packet(i)) {
					t.Fatalf("packet %d is damaged or out of order", i)
				}
				got++
				next = i + 1
			}
		}
		if got+near.Dropped() >= total {
			receiver.Close()
		}
	})
	if near.Dropped() == 0 || got+near.Dropped() != total {
		t.Errorf("%d arrived and %d were counted as dropped, of %d", got, near.Dropped(), total)
	}
}

func TestSmallPacketPassesABacklog(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs a kernel that tells what it has not sent")
	}
	near, far := tcpPair(t)
	sent := uint64(0)
	for ; near.Dropped() == 0; sent++ {
		testenv.Check(t, near.Send([][]byte{transporttest.Data(1, sent, 1400)}))
	}
	testenv.Check(t, near.Send([][]byte{transporttest.Data(1, sent, 96)}))
	ahead := 0
	receiver := plain(far)
	_ = receiver.Receive(func(packets [][]byte) {
		if i := slices.IndexFunc(packets, func(p []byte) bool { return len(p) == 96 }); i >= 0 {
			packets = packets[:i]
			receiver.Close()
		}
		ahead += size(packets)
	})
	// The rest of this is for the receiver's own buffer.
	if limit := 1 << 20; ahead > limit {
		t.Errorf("%d bytes came first, want at most %d", ahead, limit)
	}
}

func TestStallEndsTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := net.Pipe()
		c := plain(near)
		start := time.Now()
		if err := c.Send([][]byte{{1}}); err != nil {
			t.Fatal(err)
		}
		err := c.Receive(func([][]byte) {})
		if time.Since(start) != stallTimeout || !strings.Contains(err.Error(), "nothing could be sent") || !errors.Is(c.Send(nil), err) {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestLayerSpeaksWithinLimits(t *testing.T) {
	near, far := net.Pipe()
	c := plain(near)
	defer c.Close()
	testenv.Must(c.socket.Write([]byte("pong")))
	testenv.Must(io.ReadFull(far, make([]byte, 4)))
	for range 4 * maxPending >> 10 {
		if _, err := c.socket.Write(make([]byte, 1<<10)); err != nil {
			return
		}
	}
	t.Error("a peer that does not read can grow the socket's buffer")
}

func TestLimitHoldsWhileABatchWaits(t *testing.T) {
	near, far := net.Pipe()
	c := plain(near)
	defer c.Close()
	testenv.Must(c.socket.Write([]byte("pong")))
	testenv.Must(far.Read(make([]byte, 1))) // the rest is stuck, and the batch waits behind it
	if err := c.Send([][]byte{{1}}); err != nil {
		t.Fatal(err)
	}
	for range 4 * maxPending >> 10 {
		if _, err := c.socket.Write(make([]byte, 1<<10)); err != nil {
			return
		}
	}
	t.Error("a peer that does not read can grow the socket's buffer")
}

func TestErrorsNameNoAddress(t *testing.T) {
	near, far := tcpPair(t)
	_ = far.(*net.TCPConn).SetLinger(0)
	far.Close()
	if err := near.Receive(func([][]byte) {}); errors.Is(err, net.ErrClosed) || strings.Contains(err.Error(), "127.0.0.1") {
		t.Errorf("after a reset: %v", err)
	}
}

func TestSendDoesNotAllocate(t *testing.T) {
	if testenv.Race || runtime.GOOS == "windows" {
		t.Skip("needs sync.Pool to keep items, and writes that do not wait")
	}
	near, far := tcpPair(t)
	packets := [][]byte{make([]byte, 500), make([]byte, 500)}
	buf := make([]byte, 1004)
	if n := testing.AllocsPerRun(200, func() {
		_ = near.Send(packets)
		testenv.Must(io.ReadFull(far, buf))
	}); n != 0 {
		t.Errorf("%v allocations a batch", n)
	}
}

// exhausted has no descriptor for its second and third calls.
type exhausted struct {
	net.Listener
	calls int
}

func (e *exhausted) Accept() (net.Conn, error) {
	e.calls++
	if e.calls == 2 || e.calls == 3 {
		return nil, &net.OpError{Op: "accept", Err: os.NewSyscallError("accept4", syscall.EMFILE)}
	}
	return e.Listener.Accept()
}

func TestAcceptOutlastsShortage(t *testing.T) {
	var log strings.Builder
	port := NewPort(&exhausted{Listener: testenv.Must(ListenTCP("127.0.0.1:0"))}, slog.New(slog.NewTextHandler(&log, nil)))
	defer port.Shutdown()
	var clients []net.Conn
	for range 2 {
		client := testenv.Must(net.Dial("tcp", port.Addr().String()))
		defer client.Close()
		clients = append(clients, client)
		testenv.Must(port.Accept())
	}
	if _, err := clients[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the idle stranger did not give up its descriptor: %v", err)
	}
	if strings.Count(log.String(), syscall.EMFILE.Error()) != 1 {
		t.Errorf("want one message, got %q", log.String())
	}
}
