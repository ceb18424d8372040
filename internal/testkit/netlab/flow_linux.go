package netlab

import (
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// flowBin is how finely a Flow is recorded.
const flowBin = 50 * time.Millisecond

// A Flow is one bulk TCP transfer, under cubic.
type Flow struct {
	start time.Time
	conns [2]net.Conn

	mu   sync.Mutex
	bins []int // bytes received
}

// Bulk starts a flow between the client and an IP address of the server. It
// runs until Stop, or until the test ends.
func (l *Lab) Bulk(addr string, download bool) *Flow {
	l.t.Helper()
	cubic := func(_, _ string, socket syscall.RawConn) (err error) {
		testenv.Check(l.t, socket.Control(func(fd uintptr) { err = unix.SetsockoptString(int(fd), unix.SOL_TCP, unix.TCP_CONGESTION, "cubic") }))
		return err
	}
	var (
		listener net.Listener
		err      error
		f        = new(Flow)
	)
	l.Server.Do(func() { listener, err = (&net.ListenConfig{Control: cubic}).Listen(l.t.Context(), "tcp", addr+":0") })
	testenv.Check(l.t, err)
	defer listener.Close()
	l.Client.Do(func() {
		f.conns[0], err = (&net.Dialer{Control: cubic, Timeout: patience}).Dial("tcp", listener.Addr().String())
	})
	testenv.Check(l.t, err)
	f.conns[1], err = listener.Accept()
	testenv.Check(l.t, err)
	l.t.Cleanup(f.Stop)

	from := f.conns[0]
	to := f.conns[1]
	if download {
		from, to = to, from
	}
	f.start = time.Now()
	go func() {
		for block := make([]byte, 128<<10); ; {
			if _, err := from.Write(block); err != nil {
				return
			}
		}
	}()
	go f.record(to)
	return f
}

func (f *Flow) record(conn net.Conn) {
	for block := make([]byte, 128<<10); ; {
		n, err := conn.Read(block)
		if err != nil {
			return
		}
		f.mu.Lock()
		bin := int(time.Since(f.start) / flowBin)
		f.bins = append(f.bins, make([]int, max(bin+1-len(f.bins), 0))...)
		f.bins[bin] += n
		f.mu.Unlock()
	}
}

// Stop ends the flow, and discards what is still to be sent.
func (f *Flow) Stop() {
	for _, conn := range f.conns {
		_ = conn.(*net.TCPConn).SetLinger(0) // it may be closed already
		conn.Close()
	}
}

// Mbit waits until the flow is as old as to, and returns its rate between the two ages.
func (f *Flow) Mbit(from, to time.Duration) float64 {
	time.Sleep(to - time.Since(f.start))
	f.mu.Lock()
	defer f.mu.Unlock()
	bytes := 0
	for bin := int(from / flowBin); bin < min(int(to/flowBin), len(f.bins)); bin++ {
		bytes += f.bins[bin]
	}
	return float64(bytes) * 8 / 1e6 / (to - from).Seconds()
}
