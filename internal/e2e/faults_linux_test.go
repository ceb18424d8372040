//go:build soak

package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// cutUplinks blocks some uplinks, in one direction or both, and always spares one.
func (r *rig) cutUplinks(random *rand.Rand) string {
	kinds := []string{"iifname up%d drop", "oifname up%d drop", "iifname up%d drop\noifname up%[1]d drop", "iifname up%d reject"}
	var cuts []netlab.Censor
	for _, uplink := range random.Perm(len(soakSchemes))[:random.IntN(len(soakSchemes))] {
		cuts = append(cuts, netlab.Censor(fmt.Sprintf(pick(random, kinds...), uplink)))
	}
	r.Censor(cuts...)
	return fmt.Sprintf("%q", cuts)
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// faultsInAStretch is for how long a filter stays.
const faultsInAStretch = 8

// filters take turns. Each leaves some of init's listeners open.
var filters = []netlab.Censor{"", netlab.OnlyTCP443, "udp dport != 443 udp sport != 443 drop", netlab.NoUDP}

// A weather draws the faults of one line, and of the filter behind it.
type weather struct {
	*rig
	line    *netlab.Line
	random  *rand.Rand
	changes int
	worse   netlab.Traffic // what is treated worse than the rest
}

func (w *weather) change() string {
	all := netlab.Conditions{
		Delay: pick[time.Duration](w.random, 5, 5, 15, 40) * time.Millisecond,
		Loss:  pick(w.random, 0, 0, 0, 0.01, 0.03),
		Kbit:  pick(w.random, 1000, 4000, 10_000),
		MTU:   pick(w.random, 0, 0, 0, 1400, 1280),
	}
	w.line.Set(w.worse, netlab.Conditions{})
	w.line.Set(netlab.Traffic{}, all)
	w.worse = netlab.Traffic{Protocol: pick(w.random, netlab.UDP, netlab.TCP), Direction: pick(w.random, 0, netlab.Up, netlab.Down)}
	worse := pick(w.random, netlab.Conditions{}, netlab.Conditions{}, netlab.Conditions{Kbit: 300, Queue: 200 * time.Millisecond},
		netlab.Conditions{Loss: 0.1}, netlab.Conditions{Delay: 150 * time.Millisecond})
	w.line.Set(w.worse, worse)

	verdict := pick(w.random, "continue", "continue", "continue", "drop", "drop", "reject")
	filter := filters[w.changes/faultsInAStretch%len(filters)]
	w.changes++
	w.Censor(w.onOpenFlows(verdict), filter)
	return fmt.Sprintf("%v, for %v also %v, open flows %s, %q", all, w.worse, worse, verdict, filter)
}

func (w *weather) clear() {
	w.line.Set(w.worse, netlab.Conditions{})
	w.line.Set(netlab.Traffic{}, netlab.Conditions{})
	w.Censor()
}

var clientPort = regexp.MustCompile(`192\.0\.2\.2(?:%up0)?:(\d+)`)

// onOpenFlows spares those that the client opens later.
func (w *weather) onOpenFlows(verdict string) (rules netlab.Censor) {
	for _, match := range clientPort.FindAllStringSubmatch(w.Client.Run("ss", "-Hntu"), -1) {
		rules += netlab.Censor(fmt.Sprintf("th sport %s %s\nth dport %[1]s %[2]s\n", match[1], verdict))
	}
	return rules
}
