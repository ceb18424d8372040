//go:build !plainudp

package udpio

import (
	"bytes"
	"errors"
	"net"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// A pooled is a connected socket that a pool reads.
type pooled struct {
	*Conn
	arrivals chan arrival
	ends     chan error
}

func dialPooled(t *testing.T, pool *Pool, to *Conn) *pooled {
	t.Helper()
	udp, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to.LocalAddr()))
	if err != nil {
		t.Fatal(err)
	}
	p := &pooled{arrivals: make(chan arrival, 64), ends: make(chan error, 2)}
	p.Conn, err = New(udp)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	deliver := func(from Peer, packets [][]byte) {
		for _, packet := range packets {
			p.arrivals <- arrival{from, bytes.Clone(packet)}
		}
	}
	if err := pool.Add(p.Conn, deliver, func(err error) { p.ends <- err }); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *pooled) expectEnd(t *testing.T, want error) {
	t.Helper()
	select {
	case err := <-p.ends:
		if !errors.Is(err, want) {
			t.Fatalf("ended with %v, want %v", err, want)
		}
	case <-time.After(20 * time.Second):
		t.Fatal("the socket did not end")
	}
}

func TestAPoolReadsManySocketsWithFewGoroutines(t *testing.T) {
	server, _ := listen(t, "127.0.0.1:0")
	var pool Pool
	before := runtime.NumGoroutine()
	var sockets []*pooled
	for range 100 {
		sockets = append(sockets, dialPooled(t, &pool, server))
	}
	if added := runtime.NumGoroutine() - before; added > maxPollers {
		t.Errorf("%d more goroutines", added)
	}
	for i := range 50 { // a newcomer gets the descriptor of the one that left
		sockets[i].Close()
		sockets[i].expectEnd(t, net.ErrClosed)
		sockets[i] = dialPooled(t, &pool, server)
	}
	for i, s := range sockets {
		var burst [][]byte // more than one read takes, and too uneven for GRO
		for size := range 2 * slots {
			burst = append(burst, bytes.Repeat([]byte{byte(i)}, 1+size))
		}
		cross(t, server, Peer{Addr: s.LocalAddr()}, s.arrivals, burst)
	}

	pool.Close()
	for _, s := range sockets {
		s.Close()
		if len(s.ends) != 1 {
			t.Fatalf("a socket ended %d times with its pool", len(s.ends))
		}
	}
	if err := pool.Add(server, nil, nil); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a closed pool said %v", err)
	}
}

func TestARefusalEndsOnlyAPooledSocketThatHasNotWorked(t *testing.T) {
	server, _ := listen(t, "127.0.0.1:0")
	var pool Pool
	defer pool.Close()
	fresh := dialPooled(t, &pool, server)
	proven := dialPooled(t, &pool, server)
	proven.IgnoreICMP()
	// Connected elsewhere, the server refuses both and still holds its port.
	err := server.raw.Control(func(fd uintptr) {
		_ = syscall.Connect(int(fd), &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(server.LocalAddr().Port())})
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range []*pooled{proven, fresh} {
		if _, err := s.Send(Peer{}, [][]byte{{1}}); err != nil {
			t.Fatal(err)
		}
	}
	fresh.expectEnd(t, syscall.ECONNREFUSED)
	cross(t, server, Peer{Addr: proven.LocalAddr()}, proven.arrivals, [][]byte{{2}})
}
