//go:build !small

package admin

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"runtime"
	"slices"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon/admin/metrics"
	"github.com/wgmux/wgmux/internal/edition"
	"github.com/wgmux/wgmux/multiplexer"
)

func serveMetrics(address string, log *slog.Logger, status func() Report) (stop func(), err error) {
	host, port, err := config.SplitAddress(address, "")
	if err != nil {
		return nil, usage.Bad("metrics", "%w", err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, usage.Failed("metrics", "%w; choose another address or port", err)
	}
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		log.Warn("--metrics is not a loopback address: whoever reaches it learns that this is wgmux")
	}
	log.Info("serving metrics", "url", fmt.Sprintf("http://%v/metrics", listener.Addr()))
	return metrics.Serve(listener, func(p *metrics.Page) {
		p.Gauge("wgmux_build_info", "always 1").Add(1, metrics.Label{Name: "version", Value: edition.Version()})
		p.Gauge("go_goroutines", "goroutines that exist now").Add(float64(runtime.NumGoroutine()))
		if r := status(); r.Relay != nil {
			r.Relay.measure(p)
		} else {
			r.measure(p)
		}
	}), nil
}

func (r Report) measure(p *metrics.Page) {
	states := []multiplexer.State{multiplexer.Idle, multiplexer.Racing, multiplexer.Connected}
	p.Gauge("wgmux_client_state", "1 for the state that the client is in")
	addStates(p, states, r.State)
	states = append(states, multiplexer.Silent, multiplexer.Failed, multiplexer.Cut)
	p.Gauge("wgmux_client_candidate_state", "1 for the state that a candidate is in")
	for _, c := range r.Candidates {
		addStates(p, states, c.State, metrics.Label{Name: "candidate", Value: c.Name})
	}
	r.measureQuality(p)
	if r.RoundTripMS > 0 {
		p.Gauge("wgmux_client_round_trip_seconds", "the last that a probe measured").Add(r.RoundTripMS / 1000)
	}
	p.Gauge("wgmux_client_mtu_bytes", "the largest interface MTU that suits every candidate and the path in use").Add(float64(r.MTU))
	p.Gauge("wgmux_client_warnings", "warnings in the status, such as of a routing loop").Add(float64(len(r.Warnings)))
	p.Counter("wgmux_client_commits", "paths committed to, the first included").Add(float64(r.Commits))
	p.Counter("wgmux_client_dropped", "packets that found no path, or a full one").Add(float64(r.Dropped))
	p.Counter("wgmux_client_oversize", "packets too large for the path").Add(float64(r.Oversize))
}

// measureQuality leaves out the candidates that were never measured.
func (r Report) measureQuality(p *metrics.Page) {
	for _, gauge := range []struct {
		name, help string
		value      func(QualityReport) float64
	}{
		{"round_trip_seconds", "the round trip", func(q QualityReport) float64 { return q.RoundTripMS / 1000 }},
		{"send_bytes_per_second", "the rate that arrived at the relay", func(q QualityReport) float64 { return q.SendMbit * 1e6 / 8 }},
		{"receive_bytes_per_second", "the rate that arrived from the relay", func(q QualityReport) float64 { return q.ReceiveMbit * 1e6 / 8 }},
		{"send_loss_ratio", "the share lost on the way to the relay", func(q QualityReport) float64 { return q.SendLoss }},
		{"receive_loss_ratio", "the share lost on the way from the relay", func(q QualityReport) float64 { return q.ReceiveLoss }},
		{"mtu_bytes", "the largest interface MTU that it carries whole, or 0", func(q QualityReport) float64 { return float64(q.MTU) }},
	} {
		p.Gauge("wgmux_client_candidate_"+gauge.name, gauge.help+", as last measured")
		for _, c := range r.Candidates {
			if c.Quality != (QualityReport{}) {
				p.Add(gauge.value(c.Quality), metrics.Label{Name: "candidate", Value: c.Name})
			}
		}
	}
}

// addStates gives every state a series, so that none goes stale at a change.
func addStates(p *metrics.Page, all []multiplexer.State, current multiplexer.State, labels ...metrics.Label) {
	for _, state := range all {
		var value float64
		if state == current {
			value = 1
		}
		p.Add(value, append(labels, metrics.Label{Name: "state", Value: string(state)})...)
	}
}

func (s *RelayDetails) measure(p *metrics.Page) {
	p.Gauge("wgmux_relay_listeners", "listeners").Add(float64(len(s.Listeners)))
	p.Gauge("wgmux_relay_clients", "sockets towards WireGuard").Add(float64(s.Clients))
	p.Gauge("wgmux_relay_unanswered", "clients that WireGuard has not answered").Add(float64(s.Unanswered))
	p.Gauge("wgmux_relay_sessions", "clients that share a secret").Add(float64(s.Sessions))
	for _, c := range s.Counters() {
		p.Counter("wgmux_relay_"+c.Name, c.Help).Add(float64(c.Value))
	}
	p.Counter("wgmux_relay_rejected", "datagrams and requests that a listener turned away itself")
	for _, name := range slices.Sorted(maps.Keys(s.Rejected)) {
		p.Add(float64(s.Rejected[name]), metrics.Label{Name: "listener", Value: name})
	}
}
