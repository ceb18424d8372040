package route

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// quickRules returns wg-quick's rules for the tunnel with that mark. One sends
// unmarked packets to its table. The one before lets the main table's narrower
// routes win, and differs from another tunnel's only in its place.
func quickRules(rules []rule, mark uint32) (own []rule) {
	var exception *rule
	for _, r := range rules {
		isException := r.table == unix.RT_TABLE_MAIN && r.suppress == 0
		// Ahead of a rule of priority 1, both get 0, and so come in the other order.
		crowded := r.priority == 0 && len(own)%2 == 1 && own[len(own)-1].family == r.family
		switch {
		case isException && crowded:
			own = append(own, r)
		case isException:
			exception = &r
		case r.table == mark:
			if exception != nil && exception.family == r.family && r.inverted {
				own = append(own, *exception)
			}
			own = append(own, r)
			exception = nil
		case r.table != tableOf(mark):
			exception = nil
		}
	}
	return own
}

// RemoveQuickRules removes what wg-quick has added for a /0, and leaves the rules of other tunnels.
func RemoveQuickRules(mark uint32) error {
	return withKernel(func(k kernel) error {
		rules, err := k.rules()
		for _, r := range quickRules(rules, mark) {
			err = errors.Join(err, k.deleteRule(r))
		}
		return err
	})
}

// CompleteQuickRules gives other tunnels of wg-quick's their exception for the
// main table back. A wg-quick that cleans up removes every such rule.
func CompleteQuickRules() error {
	return withKernel(func(k kernel) error {
		rules, err := k.rules()
		for _, r := range rules {
			exception := lookUp(r.family, unix.RT_TABLE_MAIN)
			exception.suppress = 0
			exception.priority = r.priority - 1
			if r.inverted && r.mark == exactly(r.table) && r.priority > 1 && !slices.Contains(rules, exception) {
				err = errors.Join(err, k.addRule(exception))
			}
		}
		return err
	})
}
