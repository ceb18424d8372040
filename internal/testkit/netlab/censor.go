package netlab

import (
	"fmt"
	"os"
	"strings"
)

// A Censor is nftables rules, one a line, for what the middle host forwards.
type Censor string

// Packets towards the server, and from it.
const (
	upward   = `oifname "wan" `
	downward = `iifname "wan" `
)

// Censors that take no argument. @th counts bits from the UDP header.
const (
	WireGuardSignature Censor = "meta l4proto udp @th,64,32 { 0x01000000, 0x02000000, 0x03000000, 0x04000000 } drop"
	HandshakeSizes     Censor = "udp length { 156, 100 } drop"
	NoUDP              Censor = "meta l4proto udp drop"
	OnlyTCP443         Censor = upward + "tcp dport 443 accept\n" + downward + "tcp sport 443 accept\ndrop"
)

// BlockUpward drops what goes to a port of the server.
func BlockUpward(port int) Censor { return Censor(fmt.Sprintf(upward+"th dport %d drop", port)) }

// BlockReplies drops what comes from a port of the server.
func BlockReplies(port int) Censor { return Censor(fmt.Sprintf(downward+"th sport %d drop", port)) }

// BlockPort drops both directions.
func BlockPort(port int) Censor { return BlockUpward(port) + "\n" + BlockReplies(port) }

// BlockAfter lets each new flow of a port start, then drops it. Both directions
// count, and a segmentation-offload batch counts as one packet.
func BlockAfter(port, packets int) Censor {
	return Censor(strings.ReplaceAll(string(BlockPort(port)), "drop", fmt.Sprintf("ct packets > %d drop", packets)))
}

// Censor replaces the middle host's rules, in one step. With none, it lifts them.
func (l *Lab) Censor(censors ...Censor) {
	l.t.Helper()
	script := "flush ruleset\ntable inet censor {\nchain forward {\ntype filter hook forward priority 0\n"
	for _, c := range censors {
		script += string(c) + "\n"
	}
	// The kernel starts to track flows before it starts to count, and never counts one that came
	// in between. The file is missing until conntrack is loaded, which the rule will do.
	l.Middle.Do(func() { _ = os.WriteFile("/proc/sys/net/netfilter/nf_conntrack_acct", []byte("1"), 0) })
	l.Middle.Nft(script + "}\n}")
}
