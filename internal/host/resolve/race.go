package resolve

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	// stagger is how long a server has before the next is asked as well.
	stagger = 400 * time.Millisecond
	// otherFamily is how long one family's addresses wait for the other's, since
	// some networks never answer for AAAA.
	otherFamily = 500 * time.Millisecond
)

type result struct {
	addrs []netip.Addr
	err   error
}

// race returns the first answer that has addresses. A denial does not end it,
// because a filtering server denies what the next one knows.
func (r *Resolver) race(ctx context.Context, name string) ([]netip.Addr, error) {
	servers := r.servers()
	if len(servers) == 0 {
		return nil, errors.New("no DNS server is known outside the tunnel; name one with --resolver")
	}
	r.gate.beginLookup()
	defer r.gate.endLookup()
	var running sync.WaitGroup
	defer running.Wait() // sockets close before the firewall does
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("no answer in %v", r.timeout))
	defer cancel()

	results := make(chan result, len(servers))
	var failure error
	var asked, failed int
	for failed < len(servers) {
		var next <-chan time.Time
		if asked < len(servers) {
			server := servers[asked]
			running.Go(func() {
				addrs, err := r.askBoth(ctx, server, name)
				if err != nil {
					err = fmt.Errorf("%v: %w", server, err)
				}
				results <- result{addrs, err}
			})
			asked++
			next = time.After(stagger)
		}
		select {
		case <-next:
		case got := <-results:
			if got.err == nil {
				return got.addrs, nil
			}
			failed++
			if failure != nil {
				got.err = fmt.Errorf("%w; %w", failure, got.err)
			}
			failure = got.err
		}
	}
	return nil, failure
}

// askBoth asks one server for both families.
func (r *Resolver) askBoth(ctx context.Context, server netip.AddrPort, name string) ([]netip.Addr, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result)
	for _, kind := range []dnsmessage.Type{dnsmessage.TypeA, dnsmessage.TypeAAAA} {
		go func() {
			addrs, err := r.ask(ctx, server, newQuery(name, kind))
			results <- result{addrs, err}
		}()
	}
	first := <-results
	if len(first.addrs) > 0 {
		defer time.AfterFunc(otherFamily, cancel).Stop()
	}
	second := <-results
	switch addrs := slices.Concat(first.addrs, second.addrs); {
	case len(addrs) > 0:
		return addrs, nil
	case first.err != nil:
		return nil, first.err
	case second.err != nil:
		return nil, second.err
	}
	return nil, errors.New("the name has no usable address")
}
