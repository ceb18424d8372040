package route

import (
	"encoding/binary"
	"math"
	"net/netip"

	"github.com/jsimonetti/rtnetlink/v2"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// A rule is one of ip-rule(8). Its zero selectors match every packet.
type rule struct {
	family, action  uint8
	priority, table uint32
	target          uint32 // the priority that a goto leads to

	inverted bool
	mark     MarkTest
	from, to netip.Prefix
	in, out  string // interfaces
	protocol uint8
	// Ranges, as their first and last.
	ports, sourcePorts, users [2]uint32
	hasUsers                  bool
	// special is set for selectors that no packet of ours has: a TOS, a VRF, a tunnel ID.
	special bool

	// suppress, if not negative, hides the table's routes with a prefix up to that long.
	suppress int
}

// A MarkTest is a condition on a firewall mark. The zero value passes all.
type MarkTest struct{ Value, Mask uint32 }

// Passes reports whether a mark meets the condition.
func (t MarkTest) Passes(mark uint32) bool { return (mark^t.Value)&t.Mask == 0 }

func exactly(mark uint32) MarkTest { return MarkTest{mark, math.MaxUint32} }

// lookUp returns a rule that sends every packet to a table.
func lookUp(family uint8, table uint32) rule {
	return rule{family: family, action: unix.FR_ACT_TO_TBL, table: table, suppress: -1}
}

// sizeofRuleHeader is that of struct fib_rule_hdr.
const sizeofRuleHeader = 12

func (k kernel) rules() ([]rule, error) {
	messages, err := k.dumpIP(unix.RTM_GETRULE, &rtnetlink.RuleMessage{})
	if err != nil {
		return nil, err
	}
	var rules []rule
	for _, message := range messages {
		r, err := decodeRule(message.Data)
		if err != nil {
			return rules, err
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func decodeRule(message []byte) (rule, error) {
	m := rtnetlink.RuleMessage{Attributes: &rtnetlink.RuleAttributes{}}
	err := decode(&m, message, sizeofRuleHeader, unix.FRA_PRIORITY, unix.FRA_TABLE, unix.FRA_GOTO, unix.FRA_FWMARK, unix.FRA_FWMASK,
		unix.FRA_SRC, unix.FRA_DST, unix.FRA_IIFNAME, unix.FRA_OIFNAME, unix.FRA_IP_PROTO, unix.FRA_DPORT_RANGE, unix.FRA_SPORT_RANGE,
		unix.FRA_L3MDEV, unix.FRA_TUN_ID, unix.FRA_SUPPRESS_PREFIXLEN)
	if err != nil {
		return rule{}, err
	}
	a := m.Attributes
	r := rule{
		family: m.Family, action: m.Action, priority: orZero(a.Priority), table: orZero(a.Table), target: orZero(a.Goto),
		inverted: m.Flags&unix.FIB_RULE_INVERT != 0, mark: MarkTest{orZero(a.FwMark), orZero(a.FwMask)},
		in: orZero(a.IIFName), out: orZero(a.OIFName), protocol: orZero(a.IPProto),
		ports: portRange(a.DPortRange), sourcePorts: portRange(a.SPortRange),
		special:  m.TOS != 0 || a.L3MDev != nil || a.TunID != nil,
		suppress: -1,
	}
	if a.Src != nil {
		r.from = netip.PrefixFrom(addrOf(*a.Src), int(m.SrcLength))
	}
	if a.Dst != nil {
		r.to = netip.PrefixFrom(addrOf(*a.Dst), int(m.DstLength))
	}
	if a.SuppressPrefixLen != nil {
		r.suppress = int(int32(*a.SuppressPrefixLen))
	}
	// Package rtnetlink reads these two as 16 bits each.
	users, err := pick(message, sizeofRuleHeader, unix.FRA_UID_RANGE)
	if len(users) > 0 {
		r.hasUsers = true
		_, err = binary.Decode(users[0].Data, binary.NativeEndian, &r.users)
	}
	return r, err
}

func portRange(ports *rtnetlink.RulePortRange) [2]uint32 {
	return [2]uint32{uint32(orZero(ports).Start), uint32(orZero(ports).End)}
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// addRule puts a rule without a priority first after the local table.
func (k kernel) addRule(r rule) error { return k.change(unix.RTM_NEWRULE, netlink.Create, r.message()) }

func (k kernel) deleteRule(r rule) error { return k.change(unix.RTM_DELRULE, 0, r.message()) }

// message has only the selectors that our rules and wg-quick's use.
func (r rule) message() *rtnetlink.RuleMessage {
	m := &rtnetlink.RuleMessage{Family: r.family, Action: r.action, Attributes: &rtnetlink.RuleAttributes{Table: &r.table}}
	if r.priority != 0 {
		m.Attributes.Priority = &r.priority
	}
	if r.inverted {
		m.Flags = unix.FIB_RULE_INVERT
	}
	if r.mark.Mask != 0 {
		m.Attributes.FwMark = &r.mark.Value
		m.Attributes.FwMask = &r.mark.Mask
	}
	if r.suppress >= 0 {
		m.Attributes.SuppressPrefixLen = new(uint32(r.suppress))
	}
	return m
}

// MarksInUse returns the numbers that are a rule's mark or a table's, and the rules' tests.
func MarksInUse() (taken []uint32, tests []MarkTest, err error) {
	s, err := takeSnapshot()
	for _, r := range s.routes {
		taken = append(taken, r.table)
	}
	for _, r := range s.rules {
		taken = append(taken, r.mark.Value, r.table)
		tests = append(tests, r.mark)
	}
	return taken, tests, err
}
