package e2e

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

var (
	wireproxy  = flag.String("wireproxy", "", "compare socks with this `program`")
	socksRest  = flag.Duration("socks-rest", 7*time.Second, "how long after the load to read the resting memory")
	socksDelay = flag.Duration("socks-delay", 0, "run socks over 50 Mbit/s with this delay each way, in place of a bare link")
)

var socksColumns = []string{"down-Mbit/s", "up-Mbit/s", "cpu-s/GB", "resting-MiB", "peak-MiB"}

// BenchmarkSocks has the proxies take turns on plain UDP to one WireGuard, and prints their medians.
func BenchmarkSocks(b *testing.B) {
	setups := []string{"wgmux"}
	if *wireproxy != "" {
		setups = append(setups, "wireproxy")
	}
	results := map[[2]string][]float64{}
	for round := range *rounds {
		for _, setup := range setups {
			b.Run(fmt.Sprintf("setup=%s/round=%d", setup, round), func(b *testing.B) {
				r := newRig(b, netlab.Options{})
				if *socksDelay > 0 {
					r.Line(0).Set(netlab.Traffic{}, netlab.Conditions{Delay: *socksDelay, Kbit: 50_000})
				}
				b.ReportMetric(0, "ns/op")
				for i, value := range r.measureSocks(r.startSocks(setup)) {
					b.ReportMetric(value, socksColumns[i])
					key := [2]string{setup, socksColumns[i]}
					results[key] = append(results[key], value)
				}
			})
		}
	}
	for _, setup := range setups {
		fmt.Print(setup)
		for _, unit := range socksColumns {
			if values := results[[2]string{setup, unit}]; values != nil {
				fmt.Printf("\t%.1f %s", median(values), unit)
			}
		}
		fmt.Println()
	}
}

func (r *rig) startSocks(setup string) *netlab.Process {
	endpoint := fmt.Sprint(netlab.Server4, ":", netlab.WireGuardPort)
	config := r.Client.ConfigFile(netlab.TunnelOptions{Endpoint: endpoint})
	if setup == "wgmux" {
		return r.Client.Serve(1080, r.command("socks", "client", []string{"--via", "udp://" + endpoint, config})...)
	}
	r.check(os.WriteFile(r.path("peer.conf"), fmt.Appendf(nil, "WGConfig = %s\n[Socks5]\nBindAddress = %s\n", config, socksPort), 0o600))
	return r.Client.Serve(1080, *wireproxy, "--silent", "--config", r.path("peer.conf"))
}

// measureSocks returns a value for each of socksColumns.
func (r *rig) measureSocks(p *netlab.Process) []float64 {
	span := 2*time.Second + 100**socksDelay
	near, far := r.connectBySocks()
	before := p.CPU()
	down := r.pour(far, near, span)
	near, far = r.connectBySocks()
	up := r.pour(near, far, span)
	mbit := 8e-6 / span.Seconds()
	busy := p.CPU() - before
	time.Sleep(*socksRest)
	return []float64{down * mbit, up * mbit, busy.Seconds() / (down + up) * 1e9, p.ResidentMiB(), p.PeakMiB()}
}

// pour returns how many bytes arrive in a span, and resets the connection.
func (r *rig) pour(into, outOf *net.TCPConn, span time.Duration) (total float64) {
	go func() {
		for chunk := make([]byte, 256<<10); ; {
			if _, err := into.Write(chunk); err != nil {
				return
			}
		}
	}()
	r.check(outOf.SetReadDeadline(time.Now().Add(span)))
	for chunk := make([]byte, 256<<10); ; {
		n, err := outOf.Read(chunk)
		total += float64(n)
		if err != nil {
			break
		}
	}
	for _, end := range []*net.TCPConn{into, outOf} {
		r.check(end.SetLinger(0))
		end.Close()
	}
	return total
}

// connectBySocks returns both ends of a connection through the proxy, to the server's own address.
func (r *rig) connectBySocks() (near, far *net.TCPConn) {
	r.t.Helper()
	var listener *net.TCPListener
	r.Server.Do(func() { listener = testenv.Must(net.ListenTCP("tcp4", &net.TCPAddr{})) })
	defer listener.Close()
	r.Client.Do(func() { near = testenv.Must(net.Dial("tcp", socksPort)).(*net.TCPConn) })
	r.t.Cleanup(func() { near.Close() })
	r.check(near.SetDeadline(time.Now().Add(2 * patience)))
	port := listener.Addr().(*net.TCPAddr).Port
	request := slices.Concat([]byte{5, 1, 0, 1}, netip.MustParseAddr(netlab.ServerInside4).AsSlice(), []byte{byte(port >> 8), byte(port)})
	reply := make([]byte, 12)
	testenv.Must(near.Write([]byte{5, 1, 0}))
	testenv.Must(io.ReadFull(near, reply[:2]))
	testenv.Must(near.Write(request))
	testenv.Must(io.ReadFull(near, reply[2:]))
	if reply[3] != 0 {
		r.t.Fatalf("the proxy replies %x", reply)
	}
	far = testenv.Must(listener.AcceptTCP())
	r.t.Cleanup(func() { far.Close() })
	return near, far
}
