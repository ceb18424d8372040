package netlab

import (
	"net"
	"os"
	"time"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

const pingInterval = 20 * time.Millisecond

// FirstPing pings an IP address every 20 ms, and returns how long the first
// reply took, or false if none came within limit.
func (h *Host) FirstPing(addr string, limit time.Duration) (time.Duration, bool) {
	h.t.Helper()
	start := time.Now()
	replies, stop := h.ping(addr)
	defer stop()
	select {
	case at := <-replies:
		return at.Sub(start), true
	case <-time.After(limit):
		return limit, false
	}
}

// LongestSilence pings an IP address every 20 ms, calls fault once replies
// come, and goes on for the given time after it returns.
func (h *Host) LongestSilence(addr string, after time.Duration, fault func()) time.Duration {
	h.t.Helper()
	replies, stop := h.ping(addr)
	defer stop()
	var last time.Time
	select {
	case last = <-replies:
	case <-time.After(patience):
		h.t.Fatalf("%s did not answer even before the fault", addr)
	}
	fault()
	time.Sleep(after)
	var longest time.Duration
	for len(replies) > 0 {
		at := <-replies
		longest = max(longest, at.Sub(last))
		last = at
	}
	return max(longest, time.Since(last))
}

// ping reports the time of each reply, with room for twenty minutes of them.
// Unlike ping(8), it keeps its pace whatever goes wrong.
func (h *Host) ping(addr string) (replies <-chan time.Time, stop func()) {
	h.t.Helper()
	to := &net.IPAddr{IP: net.ParseIP(addr)}
	network := "ip4:1"
	var request icmp.Type = ipv4.ICMPTypeEcho
	var reply icmp.Type = ipv4.ICMPTypeEchoReply
	if to.IP.To4() == nil {
		network = "ip6:58"
		request = ipv6.ICMPTypeEchoRequest
		reply = ipv6.ICMPTypeEchoReply
	}
	var conn *net.IPConn
	var err error
	h.Do(func() { conn, err = net.ListenIP(network, nil) })
	testenv.Check(h.t, err)
	id := (os.Getpid() ^ time.Now().Nanosecond()) & 0xffff
	times := make(chan time.Time, 60000)
	done := make(chan struct{})
	go func() {
		tick := time.NewTicker(pingInterval)
		defer tick.Stop()
		for seq := range cap(times) {
			packet, _ := (&icmp.Message{Type: request, Body: &icmp.Echo{ID: id, Seq: seq, Data: make([]byte, 56)}}).Marshal(nil)
			_, _ = conn.WriteToIP(packet, to) // a missing route is silence too
			select {
			case <-tick.C:
			case <-done:
				return
			}
		}
	}()
	go func() {
		for buffer := make([]byte, 1500); len(times) < cap(times); {
			n, _, err := conn.ReadFromIP(buffer)
			if err != nil {
				return
			}
			if m, err := icmp.ParseMessage(reply.Protocol(), buffer[:n]); err == nil && m.Type == reply && m.Body.(*icmp.Echo).ID == id {
				times <- time.Now()
			}
		}
	}()
	return times, func() {
		close(done)
		conn.Close()
	}
}
