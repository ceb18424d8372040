package wgquick

import (
	"encoding/binary"
	"math"
	"net"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/xt"

	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/host/wgdevice"
)

const (
	// quickMark is where wg-quick starts to look. It has the bits 0x4000 and
	// 0x8000, on which Kubernetes masquerades and drops.
	quickMark = 51820
	// lowMark lies below the bits of Kubernetes, Calico, Cilium, Tailscale, mwan3
	// and Amazon's CNI, which start at 0x80, and far from a later wg-quick's.
	lowMark = 0x77
)

// FreeMark returns a mark that no interface, rule or table has, and that the
// host's rules treat as they treat no mark, as far as there is one.
//
// A full tunnel gets wg-quick's own number if that will do, since hooks and
// firewalls may count on it. A split one must not: the next wg-quick would take
// that too, and let our packets pass beside its tunnel.
func FreeMark(full bool) (uint32, error) {
	taken, tests, err := route.MarksInUse()
	if err != nil {
		return 0, err
	}
	links, _ := net.Interfaces() // rules and tables say most of it
	for _, link := range links {
		if device, err := wgdevice.Read(link.Name); err == nil {
			taken = append(taken, uint32(device.FirewallMark))
		}
	}
	return bestMark(full, taken, append(tests, firewallTests()...)), nil
}

func bestMark(full bool, taken []uint32, tests []route.MarkTest) (best uint32) {
	var marks []uint32
	for i := range uint32(32) {
		if full {
			marks = append(marks, quickMark+i)
		}
	}
	for mark := uint32(lowMark); mark > 0; mark-- {
		marks = append(marks, mark)
	}
	for shift := 8; shift < 31; shift++ {
		marks = append(marks, 1<<shift)
	}
	fewest := math.MaxInt
	for _, mark := range marks {
		clashes := 0
		for _, test := range tests {
			// A firewall that names wg-quick's mark exactly is there to let it out.
			expected := mark >= quickMark && test == route.MarkTest{Value: mark, Mask: math.MaxUint32}
			if test.Passes(mark) != test.Passes(0) && !expected {
				clashes++
			}
		}
		if clashes < fewest && !slices.Contains(taken, mark) {
			best = mark
			fewest = clashes
		}
	}
	return best
}

// firewallTests finds those of nftables, and of iptables if that uses nftables.
func firewallTests() (tests []route.MarkTest) {
	conn := new(nftables.Conn)
	chains, _ := conn.ListChains() // with no nftables, there is none
	for _, chain := range chains {
		rules, _ := conn.GetRules(chain.Table, chain) // it may be gone by now
		for _, rule := range rules {
			tests = append(tests, markTests(rule.Exprs)...)
		}
	}
	return tests
}

func markTests(rule []expr.Any) (tests []route.MarkTest) {
	var mask uint32 // of the mark in the register; zero if that holds something else
	for _, e := range rule {
		loaded := mask
		mask = 0
		switch e := e.(type) {
		case *expr.Meta:
			if e.Key == expr.MetaKeyMARK && !e.SourceRegister {
				mask = math.MaxUint32
			}
		case *expr.Bitwise:
			mask = loaded & word(e.Mask, 0)
		case *expr.Cmp:
			if loaded != 0 {
				tests = append(tests, route.MarkTest{Value: word(e.Data, 0), Mask: loaded})
			}
		case *expr.Match:
			if info, ok := e.Info.(*xt.Unknown); ok && e.Name == "mark" { // struct xt_mark_mtinfo1
				tests = append(tests, route.MarkTest{Value: word(*info, 0), Mask: word(*info, 4)})
			}
		}
	}
	return tests
}

func word(data []byte, offset int) uint32 {
	if len(data) < offset+4 {
		return 0
	}
	return binary.NativeEndian.Uint32(data[offset:])
}
