package inside

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/wgmux/wgmux/internal/daemon/doctor/result"
)

// tracedHops is how far a router that answers is looked for. The server is the first.
const tracedHops = 6

var (
	noForwarding = Cause{
		"forwarding is off on the server", "there, set net.ipv4.ip_forward=1, or for IPv6 net.ipv6.conf.all.forwarding=1, with sysctl",
	}
	filtered = Cause{
		"the server's firewall stops forwarding, as those of Docker and ufw do, or it has no route", "there, accept forwarding to and from WireGuard's interface",
	}
	noNAT = Cause{
		"the server has no NAT, so replies cannot find their way back", "there, masquerade the tunnel's subnet, and check the uplink's name in that rule",
	}
	noAddress = Cause{"the config has no Address, or no AllowedIPs of that family", "compare it with the one that the server's operator gave"}
)

func (t Tunnel) checkConfig() []Check {
	if t.own().IsValid() {
		return nil
	}
	return []Check{{Name: "server", Result: result.Failed, Detail: "there is no address to send from, or none to send to", Causes: []Cause{noAddress}}}
}

func (e *exam) checkServer(ctx context.Context) Check {
	c := Check{Name: "server", Result: result.Passed}
	guesses := e.guesses()
	targets := guesses
	if far, ok := e.far(); ok {
		targets = append([]netip.Addr{far}, guesses...)
	}
	first, heard := e.send(ctx, slices.Concat(pings(1, targets...), pings(manyHops, guesses...)), func(answer) bool { return true })
	if heard && !first.echoed {
		first = e.preferEcho(ctx, first, guesses)
	}
	switch {
	case heard:
		c.Detail = fmt.Sprint(first.from, " answers")
		if first.echoed {
			e.echoes = first.from
		}
	case e.names().crossed.IsValid():
		c.Detail = fmt.Sprint("DNS at ", e.names().crossed, " answers, though no ping does")
	case len(targets) == 0:
		c.Result = result.Failed
		c.Detail = "AllowedIPs has no address but this end's own"
		c.Causes = []Cause{{"this end's AllowedIPs say where to send, and not who it is", "list the server's address there, or 0.0.0.0/0"}}
	case !slices.ContainsFunc(targets, e.routes):
		c.Result = result.Unknown
		c.Detail = fmt.Sprint("nothing answers, but no route leads into the tunnel for ", targets)
	default:
		c.Result = result.Failed
		c.Detail = fmt.Sprint("handshakes pass, but nothing comes back for pings to ", targets)
		c.Causes = []Cause{
			{fmt.Sprint("the server's AllowedIPs for this peer lack ", e.own.Addr(), ", or another peer has taken it"), `compare Address here with "wg show" there`},
			{"the AllowedIPs here lack the server's address, or it has no route back", "compare them with its Address"},
			{"a firewall at either end drops the tunnel's packets, or only pings", "let WireGuard's interface through, and try again"},
		}
	}
	return c
}

// preferEcho looks for an address that echoes, since the test of the MTU needs one.
func (e *exam) preferEcho(ctx context.Context, other answer, guesses []netip.Addr) answer {
	if !slices.Contains(guesses, other.from) && e.mayPing(other.from) {
		guesses = append(guesses, other.from)
	}
	if echo, ok := e.send(ctx, pings(manyHops, guesses...), isEcho); ok {
		return echo
	}
	return other
}

// checkBeyond begins with a packet that ends at the server. Linux says so only
// if it would have forwarded it, and before its firewall has a say.
func (e *exam) checkBeyond(ctx context.Context, far netip.Addr) Check {
	c := Check{Name: "forwarding", Result: result.Passed}
	hop, forwards := e.send(ctx, pings(1, far), func(answer) bool { return true })
	e.firstHop = hop.from
	switch {
	case !e.isFull() && forwards:
		c.Detail = fmt.Sprint("the server takes packets for ", far)
		return c
	case !e.isFull():
		return Check{Name: c.Name, Result: result.Unknown, Detail: fmt.Sprint("the server may not forward to ", far), Causes: []Cause{noForwarding}}
	}
	var trace []probe
	for hops := 2; hops <= tracedHops; hops++ {
		trace = append(trace, pings(hops, far)...)
	}
	isPast := func(a answer) bool { return a.from != e.firstHop }
	past, ok := e.send(ctx, trace, isPast)
	var hosts []netip.Addr
	if !ok {
		hosts = slices.DeleteFunc(slices.Concat(e.DNS, e.names().found), func(a netip.Addr) bool { return !e.mayPing(a) || !e.isOutside(a) })
		past.from = e.names().crossed
		ok = slices.Contains(hosts, past.from)
	}
	if !ok {
		past, ok = e.send(ctx, pings(manyHops, hosts[:min(len(hosts), maxGuesses)]...), isPast)
	}
	if ok {
		c.Detail = fmt.Sprint(past.from, " answers from past the server")
		return c
	}
	c.Result = result.Failed
	c.Detail = "nothing answers from past the server"
	c.Causes = []Cause{noNAT, filtered}
	switch {
	case !forwards:
		c.Causes = []Cause{noForwarding}
	case len(hosts) == 0:
		c.Result = result.Unknown
		c.Detail += ", though only routers could be tried, and some never do"
	}
	return c
}

func (e *exam) checkMTU(ctx context.Context) Check {
	const step = 16 // WireGuard pads to this
	crosses := func(size int) bool {
		_, ok := e.send(ctx, []probe{{e.echoes, manyHops, size}}, isEcho)
		return ok
	}
	switch {
	case !e.echoes.IsValid():
		return Check{Name: "mtu", Result: result.Unknown, Detail: "nothing echoes pings"}
	case crosses(e.MTU):
		return Check{Name: "mtu", Result: result.Passed, Detail: fmt.Sprintf("packets of %d bytes cross", e.MTU)}
	}
	good := smallPing
	for bad := e.MTU; bad-good > step; {
		if size := max((good+bad)/2/step*step, good/step*step+step); crosses(size) {
			good = size
		} else {
			bad = size
		}
	}
	if !crosses(good) {
		return Check{Name: "mtu", Result: result.Unknown, Detail: fmt.Sprint(e.echoes, " has stopped echoing")}
	}
	return Check{Name: "mtu", Result: result.Failed, Detail: fmt.Sprintf("packets of %d bytes cross, but not of %d", good, e.MTU), Causes: []Cause{
		{"the MTU is too large for the path, so pings work and pages hang", fmt.Sprintf("set MTU = %d in both WireGuard configs", good)},
	}}
}
