package e2e

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/veil"
)

// BenchmarkBusyClients has its relay in this process, for -mutexprofile and
// -cpuprofile. Every packet comes from another client than the last, and an
// operation is 20 pings and one handshake, which gets an ack.
func BenchmarkBusyClients(b *testing.B) {
	const clients = 500
	l := newLoopback(b, "veil")
	secret := l.newSecret("secret")
	r := relay.New(transport.UDP(l.wireguard.LocalAddr().String()), relay.Options{ServerKey: loopbackKey, Secrets: []transport.Secret{secret}})
	defer r.Close()
	listener := testenv.Must(veil.Listen(l.addresses["veil"], secret))
	go func() { _ = r.Serve(listener) }()
	crowd := l.visitors("veil", secret, clients)

	var done, lost atomic.Int64
	b.ResetTimer()
	inTurn(clients, clients, func(i int) {
		for done.Add(1) <= int64(b.N) {
			for range 20 {
				if !crowd[i].ping(time.Second) {
					lost.Add(1)
				}
			}
			if !crowd[i].join(patience) {
				b.Errorf("client %d lost its session", i)
			}
		}
	})
	b.ReportMetric(float64(lost.Load()), "lost")
}
