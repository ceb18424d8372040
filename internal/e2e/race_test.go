package e2e

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

func TestFirstPingUnderACensor(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		censors []netlab.Censor
		secret  bool
		schemes []string // only the last gets through
	}{
		"lwo2": {[]netlab.Censor{netlab.WireGuardSignature, netlab.BlockPort(ports["lwo1"])}, false, []string{"udp", "lwo1", "lwo2"}},
		"veil": {[]netlab.Censor{netlab.WireGuardSignature, netlab.HandshakeSizes}, true, []string{"udp", "veil"}},
		"wss":  {[]netlab.Censor{netlab.OnlyTCP443}, true, []string{"veil", "quic", "wss"}},
	} {
		for _, command := range []string{"proxy", "tunnel"} {
			t.Run(name+" "+command, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, netlab.Options{})
				r.secret = c.secret
				r.Censor(c.censors...)
				r.relay(c.schemes...)
				client := r.client(command, r.via(netlab.Server4, c.schemes...))
				r.ping("start")
				if s := r.connected(); s.Selected != name || len(s.Candidates) != len(c.schemes) {
					t.Errorf("want %s among %v, got %+v", name, c.schemes, s)
				}
				r.check(client.Stop())
			})
		}
	}
}

func TestRelayAnswersFromTheAddressContacted(t *testing.T) {
	t.Parallel()
	const (
		other4 = "198.51.100.3"
		other6 = "2001:db8:5::3"
	)
	r := newRig(t, netlab.Options{})
	r.Server.IP("addr add %s/24 dev wan\naddr add %s/64 dev wan nodad", other4, other6)
	r.relay("lwo2", "quic")
	r.Client.WireGuard(netlab.TunnelOptions{Endpoint: sidecar})
	sent := r.Server.RecordDevice("wan")
	for _, scheme := range []string{"lwo2", "quic"} {
		for _, host := range []string{netlab.Server4, other4, netlab.Server6, other6} {
			asked := r.Record()
			proxy := r.proxy(r.keys(), r.via(host, scheme))
			r.ping(scheme + " to " + host)
			r.check(proxy.Stop())
			contacted := map[netip.AddrPort]netip.AddrPort{}
			for _, p := range asked.Take() {
				contacted[p.From] = p.To
			}
			replies := keep(sent.Take(), func(p netlab.Packet) bool { return contacted[p.To].Port() != 0 })
			if len(replies) == 0 {
				t.Errorf("no reply from %s was recorded", host)
			}
			r.none("replies not from "+host, keep(replies, func(p netlab.Packet) bool { return p.From != contacted[p.To] }))
		}
	}
}

func TestRestartResumesTheSession(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		scheme string
		secret bool
	}{{"lwo1", false}, {"lwo2", false}, {"tcp", false}, {"lwo1", true}, {"veil", true}, {"quic", true}} {
		t.Run(fmt.Sprint(c.scheme, " secret ", c.secret), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, netlab.Options{})
			r.secret = c.secret
			relay := r.relay(c.scheme)
			via := r.via(netlab.Server4, c.scheme)
			local := r.Client.RecordDevice("lo")
			handshakes := func() []netlab.Packet {
				return keep(local.Take(), func(p netlab.Packet) bool {
					return (p.Length == 148 && p.Payload[0] == 1) || (p.Length == 92 && p.Payload[0] == 2)
				})
			}
			proxy := r.client("proxy", via)
			r.ping("start")
			if len(handshakes()) == 0 {
				t.Fatal("the first handshake was not recorded")
			}
			proxy.Kill()
			r.proxy(r.keys(), via)
			r.ping("sidecar restarted")
			r.none("handshakes after the sidecar's restart", handshakes())
			relay.Kill()
			r.relay(c.scheme)
			r.ping("relay restarted")
			r.none("handshakes after the relay's restart", handshakes())
		})
	}
}
