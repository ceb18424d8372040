package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// maxAnswers is how many differing answers to one question are kept: the newest,
// since a forger's come ahead of the server's.
const maxAnswers = 4

// A question is one query to one server, and what has come back.
type question struct {
	replied bool
	answers [][]netip.Addr // the newest first
	err     error
}

func (q *question) add(addrs []netip.Addr, err error) {
	q.replied = true
	q.err = cmp.Or(q.err, err)
	repeated := slices.ContainsFunc(q.answers, func(old []netip.Addr) bool { return sameSet(old, addrs) })
	if len(addrs) > 0 && !repeated {
		q.answers = atMost(maxAnswers, slices.Insert(q.answers, 0, addrs))
	}
}

// A source is a server that has been asked.
type source struct {
	server netip.AddrPort
	v4, v6 question
}

func (s *source) replied() bool { return s.v4.replied && s.v6.replied }

// A tally is what one look-up has heard, in the order of the servers.
type tally []*source

func (t tally) allReplied() bool {
	return !slices.ContainsFunc(t, func(s *source) bool { return !s.replied() })
}

// addrs gives each server an equal share, and each of its answers an equal share of that.
func (t tally) addrs() []netip.Addr {
	var lists [][]netip.Addr
	for _, s := range t {
		both := slices.Concat(byTurns(s.v4.answers...), byTurns(s.v6.answers...))
		lists = append(lists, interleave(both))
	}
	return atMost(maxAddrs, byTurns(lists...))
}

// failure says why each server gave no address, with silence for those that said nothing.
func (t tally) failure(silence error) (all error) {
	for _, s := range t {
		reason := silence
		if s.replied() {
			reason = errors.New("the name has no usable address")
		}
		err := fmt.Errorf("%v: %w", s.server, cmp.Or(s.v4.err, s.v6.err, reason))
		if all != nil {
			err = fmt.Errorf("%w; %w", all, err)
		}
		all = err
	}
	return all
}
