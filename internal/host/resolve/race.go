package resolve

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	// stagger is how long a silent server has before the next is asked as well.
	stagger = 400 * time.Millisecond
	// The first reply may be a forgery, or come from a server that lies, so a
	// look-up listens on for shortWait. It takes longWait if the last was no help.
	shortWait = 250 * time.Millisecond
	longWait  = 1500 * time.Millisecond
	// stragglerWait is how long an answer waits for questions with no reply at
	// all, since some networks never answer for AAAA.
	stragglerWait = 500 * time.Millisecond
)

// A listenFunc asks one question, and reports each reply or failure. It returns
// when ctx ends, or when no further reply can come.
type listenFunc func(ctx context.Context, server netip.AddrPort, q query, report func([]netip.Addr, error))

// askServers returns the addresses that any server gives for name.
func (r *Resolver) askServers(ctx context.Context, name string) ([]netip.Addr, error) {
	servers := r.servers()
	if len(servers) == 0 {
		return nil, errors.New("no DNS server is known outside the tunnel; name one with --resolver")
	}
	r.gate.beginLookup()
	defer r.gate.endLookup()
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("no answer in %v", r.timeout))
	defer cancel()

	race := &race{name: name, unasked: servers, listen: r.listen, wait: shortWait}
	if r.unconfirmed.has(name) {
		race.wait = longWait
	}
	addrs, err := race.run(ctx)
	if err == nil || race.waited {
		r.unconfirmed.add(name)
	}
	return addrs, err
}

// A race is one look-up at the servers.
type race struct {
	name    string
	unasked []netip.AddrPort
	listen  listenFunc
	wait    time.Duration

	tally     tally
	events    chan event
	listeners sync.WaitGroup
	listening int

	lastAsked time.Time
	answered  time.Time // when the first address came
	complete  time.Time // when every question to every server had a reply
	waited    bool      // it heard replies, and sat out the wait for more
}

// An event is a reply to a question or, with none, the end of a listener.
type event struct {
	question *question
	addrs    []netip.Addr
	err      error
}

// run returns once its sockets are closed, so that the firewall can close after them.
func (r *race) run(ctx context.Context) ([]netip.Addr, error) {
	defer r.listeners.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.events = make(chan event)
	r.askNext(ctx)
	for r.pending() && ctx.Err() == nil {
		select {
		case e := <-r.events:
			r.take(e)
		case <-alarm(r.askAt()):
			r.askNext(ctx)
		case <-alarm(r.endAt()):
			r.waited = true
		case <-ctx.Done():
		}
	}
	if addrs := r.tally.addrs(); len(addrs) > 0 {
		return addrs, nil
	}
	return nil, r.tally.failure(context.Cause(ctx))
}

func (r *race) pending() bool { return !r.waited && (r.listening > 0 || len(r.unasked) > 0) }

// askAt returns when the next server's turn comes, or zero if none is left.
// Neither a denial nor an answer is believed, so both bring that turn on.
func (r *race) askAt() time.Time {
	switch {
	case len(r.unasked) == 0:
		return time.Time{}
	case !r.answered.IsZero() || r.tally[len(r.tally)-1].replied():
		return r.lastAsked
	}
	return r.lastAsked.Add(stagger)
}

// endAt returns when to stop listening, or zero if that is still open.
func (r *race) endAt() time.Time {
	switch {
	case r.answered.IsZero() && r.complete.IsZero():
		return time.Time{}
	case r.answered.IsZero():
		return r.complete.Add(r.wait)
	case r.complete.IsZero():
		return r.answered.Add(max(r.wait, stragglerWait))
	}
	return r.answered.Add(r.wait)
}

func (r *race) askNext(ctx context.Context) {
	s := &source{server: r.unasked[0]}
	r.unasked = r.unasked[1:]
	r.tally = append(r.tally, s)
	r.lastAsked = time.Now()
	r.ask(ctx, s.server, dnsmessage.TypeA, &s.v4)
	r.ask(ctx, s.server, dnsmessage.TypeAAAA, &s.v6)
}

func (r *race) ask(ctx context.Context, server netip.AddrPort, kind dnsmessage.Type, q *question) {
	post := func(e event) {
		select {
		case r.events <- e:
		case <-ctx.Done():
		}
	}
	r.listening++
	r.listeners.Go(func() {
		r.listen(ctx, server, newQuery(r.name, kind), func(addrs []netip.Addr, err error) { post(event{q, addrs, err}) })
		post(event{})
	})
}

func (r *race) take(e event) {
	if e.question == nil {
		r.listening--
		return
	}
	e.question.add(e.addrs, e.err)
	if r.answered.IsZero() && len(e.addrs) > 0 {
		r.answered = time.Now()
	}
	if r.complete.IsZero() && len(r.unasked) == 0 && r.tally.allReplied() {
		r.complete = time.Now()
	}
}

// alarm never fires for the zero time.
func alarm(at time.Time) <-chan time.Time {
	if at.IsZero() {
		return nil
	}
	return time.After(time.Until(at))
}
