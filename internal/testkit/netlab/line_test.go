package netlab

import (
	"errors"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// A pair is two UDP sockets that are connected across the lab.
type pair struct {
	t              *testing.T
	client, server *net.UDPConn
}

func newPair(t *testing.T, lab *Lab, host string, port uint16) pair {
	p := pair{t: t}
	server := net.UDPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(host), port))
	lab.Client.Do(func() { p.client = testenv.Must(net.DialUDP("udp", nil, server)) })
	t.Cleanup(func() { p.client.Close() })
	lab.Server.Do(func() { p.server = testenv.Must(net.DialUDP("udp", server, p.client.LocalAddr().(*net.UDPAddr))) })
	t.Cleanup(func() { p.server.Close() })
	return p
}

func (p pair) send(d Direction, sizes ...int) {
	from := p.client
	if d == Down {
		from = p.server
	}
	for _, size := range sizes {
		testenv.Must(from.Write(make([]byte, size)))
	}
}

// expect wants the next datagrams to have these sizes.
func (p pair) expect(d Direction, sizes ...int) {
	p.t.Helper()
	at := p.server
	if d == Down {
		at = p.client
	}
	testenv.Check(p.t, at.SetReadDeadline(time.Now().Add(patience)))
	for _, want := range sizes {
		if got, err := at.Read(make([]byte, 4096)); got != want || err != nil {
			p.t.Fatalf("%v got %d bytes, want %d: %v", at.LocalAddr(), got, want, err)
		}
	}
}

func (p pair) cross(d Direction, sizes ...int) time.Duration {
	p.t.Helper()
	start := time.Now()
	p.send(d, sizes...)
	p.expect(d, sizes...)
	return time.Since(start)
}

func TestLine(t *testing.T) {
	t.Parallel()
	for host, headers := range map[string]int{Server4: 20 + 8, Server6: 40 + 8} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			lab := New(t, Options{})
			line := lab.Line(0)
			p, other := newPair(t, lab, host, 4000), newPair(t, lab, host, 4001)
			p.cross(Up, 1, 1400, 3000)
			p.cross(Down, 1, 1400, 3000)

			for _, d := range []Direction{Up, Down} {
				narrow := Traffic{UDP, 4000, d}
				line.Set(narrow, Conditions{MTU: 1000})
				fits := 1000 - headers
				p.send(d, fits+1, 3000, fits)
				p.expect(d, fits)
				p.cross(Up+Down-d, 1400)
				other.cross(d, 1400)
				line.Set(narrow, Conditions{})
				p.cross(d, 1400)
			}

			line.Set(Traffic{Port: 4000}, Conditions{Loss: 1})
			p.send(Up, 2)
			other.cross(Up, 1) // so the first has met its fate
			line.Set(Traffic{Port: 4000}, Conditions{})
			p.cross(Up, 3)

			line.Set(Traffic{Protocol: TCP}, Conditions{Delay: time.Hour})
			lab.Client.Do(func() {
				// Without the delay, the closed port would refuse.
				_, err := net.DialTimeout("tcp", p.server.LocalAddr().String(), 100*ms)
				if failure, ok := errors.AsType[net.Error](err); !ok || !failure.Timeout() {
					t.Errorf("TCP was not held: %v", err)
				}
			})
			p.cross(Up, 4)

			// A busy machine can only add to these times.
			line.Set(Traffic{}, Conditions{Delay: 100 * ms})
			if took := p.cross(Down, 1, 2, 3); took < 100*ms {
				t.Errorf("a delay of 100 ms took %v", took)
			}
			line.Set(Traffic{}, Conditions{Kbit: 160, Queue: time.Minute})
			if took := p.cross(Up, 1000, 1001, 1002, 1003); took < 200*ms {
				t.Errorf("32 kbit at 160 kbit/s took %v", took)
			}
		})
	}
}
