package route

import (
	"errors"
	"fmt"
	"slices"
)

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

// Remove removes what a [Detour] with that mark has left.
func Remove(mark uint32) error {
	err := withKernel(func(k kernel) error {
		routes, routesErr := k.routes()
		rules, err := k.rules()
		for _, r := range rules {
			if r.table == tableOf(mark) {
				err = errors.Join(err, k.deleteRule(r))
			}
		}
		for _, r := range routes {
			if r.table == tableOf(mark) {
				err = errors.Join(err, k.deleteRoute(r))
			}
		}
		return errors.Join(routesErr, err)
	})
	if err != nil {
		return fmt.Errorf("removing routing table %d and its rules: %w", tableOf(mark), err)
	}
	return nil
}
