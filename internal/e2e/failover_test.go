package e2e

import (
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// failOver calls fault under a steady ping, and wants the client to leave the
// victim and then rest on one path.
func (r *rig) failOver(victim string, fault func()) {
	r.t.Helper()
	var s status
	silence := r.Client.LongestSilence(netlab.ServerInside4, 0, func() {
		time.Sleep(2500 * time.Millisecond) // right after a change of routes, it would move sooner
		fault()
		netlab.WaitFor(r.t, "a rest on a healthy candidate", func() bool {
			before := r.connected(victim)
			time.Sleep(1500 * time.Millisecond) // 75 pings, so more than any cap here
			s = r.status()
			return s.State == "connected" && s.Commits == before.Commits
		})
	})
	r.t.Logf("on %s after %d commits; the longest silence was %v", s.Selected, s.Commits, silence.Round(time.Millisecond))
	r.ping("afterwards")
}

func TestFailover(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		censor func(port int) netlab.Censor
		secret bool
	}{
		"port":              {netlab.BlockPort, true},
		"replies":           {netlab.BlockReplies, true},
		"25 packets":        {func(port int) netlab.Censor { return netlab.BlockAfter(port, 25) }, true},
		"port no secret":    {netlab.BlockPort, false},
		"replies no secret": {netlab.BlockReplies, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, netlab.Options{})
			r.secret = c.secret
			schemes := []string{"lwo2", "veil"}
			if !c.secret {
				schemes[1] = "ss"
			}
			r.relay(schemes...)
			r.client("proxy", r.via(netlab.Server4, schemes...))
			victim := r.connected().Selected
			r.failOver(victim, func() { r.Censor(c.censor(ports[victim])) })
		})
	}
}

func TestFailoverWhenTheRelayIsKilled(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{})
	r.secret = true
	relay := r.relay("veil", "wss")
	r.client("proxy", r.via(netlab.Server4, "veil", "wss"))
	r.connected()
	r.failOver("", func() {
		relay.Kill()
		r.relay("veil", "wss")
	})
}

func TestLostUplink(t *testing.T) {
	t.Parallel()
	setUp := func(t *testing.T) *rig {
		t.Parallel()
		r := newRig(t, netlab.Options{Uplinks: 2})
		r.secret = true
		r.relay("veil")
		return r
	}
	t.Run("routes move", func(t *testing.T) {
		r := setUp(t)
		r.client("proxy", r.via(netlab.Server4, "veil"))
		r.connected()
		r.failOver("", func() { r.Client.IP("link set up0 down") })
	})
	t.Run("pinned and silent", func(t *testing.T) {
		r := setUp(t)
		url := "veil://" + endpoints(netlab.Server4, "veil")[0].Addr.String()
		r.client("proxy", []string{"--via", url + "?dev=up0#up0", "--via", url + "?dev=up1#up1"})
		victim := r.connected().Selected
		r.failOver(victim, func() { r.Censor(netlab.Censor("iifname " + victim + " drop")) })
	})
}

func TestTransferSurvivesFailoverToWSS(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{})
	r.secret = true
	r.Shape(0, 20)
	r.relay("veil", "wss")
	r.client("proxy", r.via(netlab.Server4, "veil", "wss"), []string{"--stagger", "2s"})
	r.connected("wss")
	echo := r.echo()
	r.check(echo.Exchange(256 << 10))

	start := time.Now()
	done := make(chan error, 1)
	go func() { done <- echo.Exchange(4 << 20) }()
	r.Censor(netlab.NoUDP)
	r.check(<-done)
	t.Logf("4 MiB each way at 20 Mbit/s, across the cut, took %v", time.Since(start).Round(time.Millisecond))
	r.check(echo.Exchange(256 << 10))
	r.connected("veil")
}
