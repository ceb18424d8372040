package route

import (
	"errors"
	"slices"

	"github.com/jsimonetti/rtnetlink/v2"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// A rule sends packets with a mark to a table.
type rule struct {
	family                uint8
	priority, mark, table uint32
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
	if err := decode(&m, message, sizeofRuleHeader, unix.FRA_PRIORITY, unix.FRA_FWMARK, unix.FRA_TABLE); err != nil {
		return rule{}, err
	}
	return rule{
		family:   m.Family,
		priority: orZero(m.Attributes.Priority),
		mark:     orZero(m.Attributes.FwMark),
		table:    orZero(m.Attributes.Table),
	}, nil
}

func orZero(n *uint32) uint32 {
	if n == nil {
		return 0
	}
	return *n
}

// addRule gives no priority, so the kernel puts it first after the local table.
func (k kernel) addRule(r rule) error { return k.change(unix.RTM_NEWRULE, netlink.Create, r.message()) }

func (k kernel) deleteRule(r rule) error { return k.change(unix.RTM_DELRULE, 0, r.message()) }

func (r rule) message() *rtnetlink.RuleMessage {
	return &rtnetlink.RuleMessage{
		Family:     r.family,
		Action:     unix.FR_ACT_TO_TBL,
		Attributes: &rtnetlink.RuleAttributes{FwMark: &r.mark, Table: &r.table},
	}
}

// firstMark is where wg-quick starts to look.
const firstMark = 51820

// FreeMark returns a number that is no rule's mark, no table's, and not in taken.
func FreeMark(taken []uint32) (mark uint32, err error) {
	err = withKernel(func(k kernel) error {
		routes, routesErr := k.routes()
		rules, rulesErr := k.rules()
		for _, r := range routes {
			taken = append(taken, r.table)
		}
		for _, r := range rules {
			taken = append(taken, r.mark, r.table)
		}
		return errors.Join(routesErr, rulesErr)
	})
	mark = firstMark
	for slices.Contains(taken, mark) {
		mark++
	}
	return mark, err
}

// HasRule reports whether a rule leads to a table.
func HasRule(table uint32) (found bool) {
	_ = withKernel(func(k kernel) error { // with no answer, none is known
		rules, err := k.rules()
		found = slices.ContainsFunc(rules, func(r rule) bool { return r.table == table })
		return err
	})
	return found
}
