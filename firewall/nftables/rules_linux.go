package nftables

import (
	"slices"

	nft "github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/firewall"
)

// A chain is attached to a hook.
type chain struct {
	name     string
	kind     nft.ChainType
	hook     *nft.ChainHook
	priority *nft.ChainPriority
	rules    []clause
}

var (
	privateNets    = []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "fc00::/7", "fe80::/10"}
	localMulticast = []string{"255.255.255.255/32", "224.0.0.0/24", "239.255.0.0/16", "ff02::/16", "ff05::/16"}
)

// killSwitchChains end in an explicit verdict. A chain's policy would not do:
// the kernel applies it only some time after the rules of the same batch.
func killSwitchChains(o Options, allowed []firewall.Endpoint) []chain {
	tunnel := []clause{rule(device(expr.MetaKeyOIFNAME, o.Tunnel), accept)}
	// Answers from the tunnel, to a container or guest that was let into it.
	answers := []clause{rule(device(expr.MetaKeyIIFNAME, o.Tunnel), isReply, accept)}
	own := append([]clause{rule(toLoopback, accept)}, tunnel...)
	for _, e := range allowed {
		own = append(own, rule(hasMark(o.Mark), toEndpoint(e), accept))
	}
	own = append(own, linkUpkeep()...)
	lan := func(refuse clause) []clause { return append(lanRules(o, refuse), refuse) }
	filter := func(name string, hook *nft.ChainHook, rules ...[]clause) chain {
		return chain{name, nft.ChainTypeFilter, hook, nft.ChainPriorityFilter, slices.Concat(rules...)}
	}
	return append(markChains(o.Mark),
		// Only here can a program be told at once that it is blocked.
		filter("output", nft.ChainHookOutput, own, lan(reject)),
		filter("forward", nft.ChainHookForward, tunnel, answers, lan(drop)),
		// The output hook still names the old interface after another table has
		// rerouted a packet, by mark or by NAT. This one sees the real way out.
		filter("postrouting", nft.ChainHookPostrouting, own, answers, lan(drop)),
	)
}

// linkUpkeep is what a host must send to get an address and reach its router.
func linkUpkeep() []clause {
	dhcp := func(net string, client, server uint16) clause {
		return rule(toNet(net), protocol(unix.IPPROTO_UDP), fromPort(client), toPort(server), accept)
	}
	rules := []clause{dhcp("255.255.255.255/32", 68, 67), dhcp("ff02::1:2/128", 546, 547)}
	// A lease is renewed by unicast. With a public server that fails, and the
	// client falls back on broadcast.
	for _, net := range privateNets[:3] {
		rules = append(rules, dhcp(net, 68, 67))
	}
	// Router solicitation, neighbour solicitation and advertisement. Receivers
	// insist on a hop limit of 255.
	for _, kind := range []byte{133, 135, 136} {
		rules = append(rules, rule(family(true), icmpv6(kind), hopLimit(255), accept))
	}
	// Without listener reports, a switch withholds neighbour solicitations.
	for _, kind := range []byte{131, 143} {
		rules = append(rules, rule(toNet("ff02::/16"), icmpv6(kind), accept))
	}
	return rules
}

func lanRules(o Options, refuse clause) []clause {
	if !o.AllowLAN {
		return nil
	}
	// WireGuard's own packets have the mark, and must not go bare to a server
	// with a private address. A router passes DNS on to the provider.
	rules := []clause{rule(hasMark(o.Mark), refuse)}
	for _, p := range []byte{unix.IPPROTO_UDP, unix.IPPROTO_TCP} {
		rules = append(rules, rule(protocol(p), toPort(53), refuse), rule(protocol(p), toPort(853), refuse))
	}
	for _, net := range slices.Concat(privateNets, localMulticast) {
		rules = append(rules, rule(toNet(net), accept))
	}
	return rules
}

func markChains(mark uint32) []chain {
	tcp := protocol(unix.IPPROTO_TCP)
	restore := rule(flowHasMark(mark), setMark(mark))
	return []chain{
		{"save-mark", nft.ChainTypeFilter, nft.ChainHookPostrouting, nft.ChainPriorityMangle, []clause{rule(tcp, hasMark(mark), setFlowMark(mark))}},
		// For any protocol, so that ICMP errors about a flow get in too.
		{"restore-mark", nft.ChainTypeFilter, nft.ChainHookPrerouting, nft.ChainPriorityMangle, []clause{restore}},
		// A reset for a closed socket has no mark, and would enter the tunnel.
		{"mark-resets", nft.ChainTypeRoute, nft.ChainHookOutput, nft.ChainPriorityMangle, []clause{rule(tcp, isReset, restore)}},
	}
}
