package multiplexer_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// A model is one WireGuard peer without the cryptography: its messages, timers,
// replay rules and roaming. The real one cannot run in virtual time, since its
// finalizers touch channels from outside the bubble; tunnel_test.go uses that.
type model struct {
	own, remote transport.Key
	onData      func(payload []byte) // called without the lock

	mu          sync.Mutex
	random      *rand.Rand
	endpoint    func([]byte)
	roams       bool
	current     *keys
	keys        map[uint32]*keys
	staged      [][]byte
	pending     uint32 // the index of our initiation
	initiated   time.Time
	attempts    int
	newest      int64 // the timestamp of the last initiation accepted
	owesAnswer  time.Time
	needsAnswer time.Time
	handshakes  int
}

type keys struct {
	remote    uint32
	born      time.Time
	initiator bool
	confirmed bool
	counter   uint64
	seen      map[uint64]bool
}

// fullSize is that of a data packet at WireGuard's usual MTU.
const fullSize = 1420 + wire.KeepaliveSize

// genuine stands for a valid authentication tag.
const genuine = "genuine!"

func (w *model) run(ctx context.Context, u *usher) {
	for sleep(ctx, 250*time.Millisecond) {
		u.wait("timers " + w.own.String())
		w.mu.Lock()
		switch {
		case w.pending != 0 && w.attempts >= 20:
			w.pending, w.attempts, w.staged, w.needsAnswer = 0, 0, nil, time.Time{}
		case w.pending != 0 || !w.needsAnswer.IsZero() && time.Since(w.needsAnswer) > 15*time.Second:
			w.initiate()
		}
		if !w.owesAnswer.IsZero() && time.Since(w.owesAnswer) >= 10*time.Second {
			w.transmit(nil)
		}
		w.mu.Unlock()
	}
}

func (w *model) initiate() {
	if time.Since(w.initiated) < 5*time.Second || w.endpoint == nil {
		return
	}
	w.pending, w.initiated, w.owesAnswer = w.random.Uint32()|1, time.Now(), time.Time{}
	w.attempts++
	p := transporttest.Initiation(w.pending, w.remote)
	binary.LittleEndian.PutUint64(p[24:], uint64(time.Now().UnixNano()))
	w.endpoint(w.authenticate(p))
}

func (w *model) authenticate(handshake []byte) []byte {
	copy(handshake[16:], genuine)
	mac := wire.NewMAC1(w.remote)
	mac.Sign(handshake)
	return handshake
}

// send sends a payload, whose first byte is its kind.
func (w *model) send(payload ...byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.attempts = 0
	w.transmit(payload)
}

func (w *model) transmit(payload []byte) {
	k := w.current
	if k == nil || time.Since(k.born) > 180*time.Second {
		w.staged = append(w.staged[max(0, len(w.staged)-16):], payload)
		w.initiate()
		return
	}
	k.counter++
	size := wire.KeepaliveSize + 64*min(len(payload), 1)
	if len(payload) > 0 && payload[0] >= bulkDown {
		size = fullSize
	}
	p := transporttest.Data(k.remote, k.counter, size)
	copy(p[size-len(genuine):], genuine) // so that a packet must arrive whole
	copy(p[16:], genuine)
	copy(p[24:], payload)
	w.endpoint(p)
	if w.owesAnswer = (time.Time{}); payload != nil && w.needsAnswer.IsZero() {
		w.needsAnswer = time.Now()
	}
	if k.initiator && time.Since(k.born) > 120*time.Second {
		w.initiate()
	}
}

func (w *model) receive(from func([]byte), p []byte) {
	w.mu.Lock()
	deliver := w.consume(from, p)
	w.mu.Unlock()
	if deliver {
		w.onData(p[24:])
	}
}

func (w *model) consume(from func([]byte), p []byte) (deliver bool) {
	kind := wire.Classify(p)
	if kind == wire.Junk || string(p[16:24]) != genuine {
		return false
	}
	mac := wire.NewMAC1(w.own)
	accept := func() {
		if w.needsAnswer = (time.Time{}); w.roams {
			w.endpoint = from
		}
	}
	add := func(index uint32, initiator bool) *keys {
		w.keys[index] = &keys{remote: wire.Sender(p), born: time.Now(), initiator: initiator, seen: map[uint64]bool{}}
		return w.keys[index]
	}
	switch stamp := int64(binary.LittleEndian.Uint64(p[24:])); {
	case kind == wire.Initiation && mac.Valid(p) && stamp > w.newest:
		accept()
		index := w.random.Uint32()
		add(index, false)
		w.newest, w.pending, w.owesAnswer = stamp, 0, time.Time{}
		w.endpoint(w.authenticate(transporttest.Response(index, wire.Sender(p), w.remote)))
	case kind == wire.Response && mac.Valid(p) && w.pending != 0 && wire.Receiver(p) == w.pending:
		accept()
		if w.staged == nil {
			w.staged = [][]byte{nil}
		}
		w.confirm(add(w.pending, true))
	case kind == wire.Data:
		if len(p) > wire.KeepaliveSize && !bytes.HasSuffix(p, []byte(genuine)) {
			return false
		}
		k, counter := w.keys[wire.Receiver(p)], binary.LittleEndian.Uint64(p[8:])
		if k == nil || k.seen[counter] || time.Since(k.born) > 180*time.Second {
			return false
		}
		k.seen[counter] = true
		if accept(); !k.confirmed {
			w.confirm(k)
		}
		if deliver = len(p) > wire.KeepaliveSize; deliver && w.owesAnswer.IsZero() {
			w.owesAnswer = time.Now()
		}
	}
	return deliver
}

func (w *model) confirm(k *keys) {
	staged := w.staged
	k.confirmed, w.current, w.pending, w.attempts, w.staged = true, k, 0, 0, nil
	w.handshakes++
	for _, payload := range staged {
		w.transmit(payload)
	}
}

// serve makes the model a server on l.
func (w *model) serve(l transport.Listener) {
	_ = l.Serve(func(flow transport.Flow, first [][]byte) transport.Receiver {
		r := modelFlow{w, func(p []byte) { _ = flow.Send([][]byte{p}) }}
		r.Deliver(first)
		return r
	})
}

type modelFlow struct {
	*model
	reply func([]byte)
}

func (f modelFlow) Deliver(packets [][]byte) {
	for _, p := range packets {
		f.receive(f.reply, p)
	}
}

func (modelFlow) Closed() {}

// sleep reports whether ctx is still live after d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
