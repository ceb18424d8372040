package multiplexer_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

const (
	ms     = time.Millisecond
	second = time.Second
)

var (
	clientKey = transport.Key{1}
	serverKey = transport.Key{2}
	secret    = transport.Secret{3}
)

// Payloads.
const (
	ping = iota
	pong
	oneWay
	receipt
	bulkDown // these two are full-size
	bulkUp
)

// A world is a client and a server in virtual time, with the real multiplexer
// and relay between them. Candidates are named a, b, c...
type world struct {
	t              *testing.T
	usher          *usher
	client, server *model
	ports          []*transporttest.Port
	behind         *transporttest.Port
	candidates     []transport.Candidate
	options        multiplexer.Options
	mux            atomic.Pointer[multiplexer.Multiplexer]
	relay          *relay.Relay
	legs           int // that chains may have open

	mu       sync.Mutex
	allowed  []firewall.Endpoint
	open     map[*watchedPath]bool
	events   []string
	sent     []time.Time // by the client, on any path
	arrivals [bulkUp + 1][]time.Time
	bulk     *transfer
}

// simulate runs f in a world of n healthy paths, which f must start.
func simulate(t *testing.T, n int, s transport.Secret, f func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { runWorld(t, n, s, nil, f) })
}

func runWorld(t *testing.T, n int, s transport.Secret, u *usher, f func(w *world)) {
	w := &world{t: t, usher: u, open: map[*watchedPath]bool{}}
	w.client = &model{own: clientKey, remote: serverKey, keys: map[uint32]*keys{}, random: control.NewRandom(), onData: w.arrived}
	w.client.endpoint = func(p []byte) { _ = w.mux.Load().Send([][]byte{p}) }
	w.server = &model{own: serverKey, remote: clientKey, keys: map[uint32]*keys{}, random: control.NewRandom(), roams: true, onData: w.arrived}
	w.options = multiplexer.Options{
		ClientKey: clientKey, ServerKey: serverKey, Secret: s, Firewall: w.allow,
		OnCommit: func(name string, _ firewall.Endpoint) { w.note("commit " + name) },
		Logger:   slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	for i := range n {
		port := transporttest.NewPort(netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), uint16(i+1)))
		port.SetFate(healthy)
		w.ports = append(w.ports, port)
		w.candidates = append(w.candidates, w.watch(u.orderedCandidate(port.Candidate(string(rune('a'+i))))))
	}
	w.behind = transporttest.NewPort(netip.MustParseAddrPort("127.0.0.1:51820"))
	behind := w.behind.Listen()
	go w.server.serve(orderedListener{behind, u})
	go w.server.run(t.Context(), u)
	go w.client.run(t.Context(), u)
	w.restartRelay()
	defer func() {
		w.mux.Load().Close()
		w.relay.Close()
		behind.Close()
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.allowed) > 0 || len(w.open) > 0 {
			t.Errorf("after Close, %v are allowed and %d paths are open", w.allowed, len(w.open))
		}
	}()
	f(w)
}

// start starts the multiplexer, or restarts it as a new process would.
func (w *world) start() {
	if old := w.mux.Load(); old != nil {
		old.Close()
	}
	m, err := multiplexer.New(w.candidates, w.options)
	if err != nil {
		w.t.Fatal(err)
	}
	w.mux.Store(m)
	go func() { _ = m.Receive(modelFlow{model: w.client}.Deliver) }()
}

func (w *world) restartRelay() {
	if w.relay != nil {
		w.relay.Close()
	}
	r := relay.New(w.usher.orderedCandidate(w.behind.Candidate("wireguard")), relay.Options{ServerKey: serverKey, Secrets: []transport.Secret{w.options.Secret}})
	for _, port := range w.ports {
		l := port.Listen()
		go func() { _ = r.Serve(orderedListener{l, w.usher}) }()
	}
	w.relay = r
}

func (w *world) arrived(payload []byte) {
	kind := payload[0]
	w.mu.Lock()
	w.arrivals[kind] = append(w.arrivals[kind], time.Now())
	bulk := w.bulk
	w.mu.Unlock()
	if kind == ping {
		w.server.send(pong)
	}
	if bulk != nil && kind >= receipt {
		bulk.take(payload)
	}
}

// stream sends a payload every 20 ms until stop is called.
func (w *world) stream(from *model, payload byte) (stop func()) {
	ctx, stop := context.WithCancel(w.t.Context())
	go func() {
		for {
			w.usher.wait(fmt.Sprint("stream ", from.own, payload))
			from.send(payload)
			if !sleep(ctx, 20*ms) {
				return
			}
		}
	}()
	return stop
}

// connect starts the multiplexer and a ping, and lets them settle on a.
func (w *world) connect() (stopPing func()) {
	w.t.Helper()
	w.start()
	stopPing = w.stream(w.client, ping)
	time.Sleep(3 * second)
	w.usher.settle()
	w.expect("a", 1)
	return stopPing
}

// silence returns the longest gap between arrivals of a payload in the next d.
func (w *world) silence(payload byte, d time.Duration) (longest time.Duration) {
	last := time.Now()
	time.Sleep(d)
	w.usher.wait("silence")
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, at := range append(w.arrivals[payload], time.Now()) {
		if at.After(last) {
			longest, last = max(longest, at.Sub(last)), at
		}
	}
	return longest
}

func (w *world) expectSilenceUnder(limit time.Duration, payload byte, during time.Duration) {
	w.t.Helper()
	got := w.silence(payload, during)
	if w.t.Logf("longest silence: %v", got); got >= limit {
		w.t.Errorf("the longest silence was %v, want under %v", got, limit)
	}
}

func (w *world) status() multiplexer.Status { return w.mux.Load().Status() }

func (w *world) expect(selected string, commits uint64) {
	w.t.Helper()
	if s := w.status(); s.Selected != selected || s.Commits != commits {
		w.t.Errorf("on %q after %d commits, want %q after %d: %+v", s.Selected, s.Commits, selected, commits, s)
	}
}

func (w *world) note(event string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, event)
}

func (w *world) history() []string {
	w.usher.settle()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.events)
}

// allow checks, in every test, that the firewall never shuts out an open path.
func (w *world) allow(allowed []firewall.Endpoint) error {
	names := "allow "
	for _, e := range allowed {
		names += string(rune('a' + e.Addr.Port() - 1))
	}
	w.note(names)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.allowed = allowed
	for p := range w.open {
		if !slices.Contains(allowed, p.to) {
			w.t.Errorf("the firewall was narrowed to %v while a path to %v was open", allowed, p.to)
		}
	}
	return nil
}

type watchedPath struct {
	transport.ObfuscatedTransport
	world *world
	name  string
	to    firewall.Endpoint
}

func (w *world) watch(c transport.Candidate) transport.Candidate {
	dial := c.Dial
	c.Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
		w.usher.wait("dial " + c.Name)
		w.note("dial " + c.Name)
		inner, err := dial(ctx, d)
		if err != nil {
			return nil, err
		}
		p := &watchedPath{inner, w, c.Name, d.Endpoint}
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.open[p] = true; !slices.Contains(w.allowed, d.Endpoint) {
			w.t.Errorf("%v was dialled while only %v was allowed", d.Endpoint, w.allowed)
		}
		if limit := 5*len(w.ports) + 2 + w.legs; len(w.open) > limit {
			w.t.Errorf("%d paths are open, want at most %d", len(w.open), limit)
		}
		return p, nil
	}
	return c
}

func (p *watchedPath) Send(packets [][]byte) error {
	p.world.mu.Lock()
	for range packets {
		p.world.sent = append(p.world.sent, time.Now())
	}
	p.world.mu.Unlock()
	return p.ObfuscatedTransport.Send(packets)
}

func (p *watchedPath) Close() error {
	p.world.note("close " + p.name)
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	delete(p.world.open, p)
	return p.ObfuscatedTransport.Close()
}

// Fates.

var healthy = delayed(10 * ms)

func delayed(d time.Duration) transporttest.Fate {
	return func(int, bool, []byte) (time.Duration, bool) { return d, true }
}

func blocked(int, bool, []byte) (time.Duration, bool) { return 0, false }

func repliesBlocked(_ int, up bool, _ []byte) (time.Duration, bool) { return ms, up }

func upwardBlocked(_ int, up bool, _ []byte) (time.Duration, bool) { return ms, !up }

// capped lets each path carry n packets, and is faster than a healthy one.
func capped(n int) transporttest.Fate {
	var mu sync.Mutex
	counts := map[int]int{}
	return func(path int, _ bool, _ []byte) (time.Duration, bool) {
		mu.Lock()
		defer mu.Unlock()
		counts[path]++
		return ms, counts[path] <= n
	}
}

// lossy loses 5% in each direction.
func lossy(seed uint64) transporttest.Fate {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	return func(int, bool, []byte) (time.Duration, bool) {
		mu.Lock()
		defer mu.Unlock()
		return 10 * ms, random.Float64() >= 0.05
	}
}

func (w *world) setAll(f transporttest.Fate) {
	for _, port := range w.ports {
		port.SetFate(f)
	}
}

// bothWays runs f with and without a secret.
func bothWays(t *testing.T, n int, f func(w *world)) {
	for _, s := range []transport.Secret{secret, {}} {
		t.Run(fmt.Sprint("secret=", s == secret), func(t *testing.T) { simulate(t, n, s, f) })
	}
}

// pick returns one value with a secret, and the other without.
func (w *world) pick(with, without time.Duration) time.Duration {
	if w.options.Secret == secret {
		return with
	}
	return without
}

func (w *world) expectHandshakes(want int) {
	w.t.Helper()
	w.client.mu.Lock()
	defer w.client.mu.Unlock()
	if w.client.handshakes != want {
		w.t.Errorf("%d handshakes, want %d", w.client.handshakes, want)
	}
}

func (w *world) sentTimes() []time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.sent)
}
