package e2e

import (
	"context"
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

const resendInterval = time.Second

// A visitor is a loopback's client, with one path and one session. Unlike a
// multiplexer it never dials again, so it shows whether that path has lasted.
type visitor struct {
	transport.ObfuscatedTransport
	index   uint32
	box     *control.Box
	seq     uint64
	counter uint64
	acks    chan control.Message
	echoed  atomic.Uint64 // the last counter
	echoes  chan struct{}
}

func (l *loopback) candidate(scheme string, secret transport.Secret) transport.Candidate {
	url := scheme + "://" + l.addresses[scheme]
	if scheme == "wss" || scheme == "quic" {
		url += "?pin=" + l.cert.Pin
	}
	all, err := (&config.Env{ServerKey: loopbackKey, Secret: secret}).Candidates([]string{url})
	l.check(err)
	return all[0]
}

// visit returns nil if it has no session within the limit. Any goroutine may call it.
func (l *loopback) visit(c transport.Candidate, secret transport.Secret, index int, limit time.Duration) *visitor {
	ctx, cancel := context.WithTimeout(l.t.Context(), limit)
	defer cancel()
	path, err := c.Connect(ctx, nil)
	if err != nil {
		return nil
	}
	l.t.Cleanup(func() { path.Close() })
	v := &visitor{
		ObfuscatedTransport: path, index: uint32(index), box: control.ClientBox(secret),
		acks: make(chan control.Message, 1), echoes: make(chan struct{}, 1),
	}
	go func() { _ = path.Receive(v.receive) }()
	if !v.join(limit) {
		path.Close()
		return nil
	}
	return v
}

func (v *visitor) receive(packets [][]byte) {
	for _, p := range packets {
		if wire.Classify(p) == wire.Data {
			v.echoed.Store(binary.LittleEndian.Uint64(p[8:]))
			offer(v.echoes, struct{}{})
		} else if ack, ok := v.box.Open(p); ok {
			offer(v.acks, ack)
		}
	}
}

func offer[T any](c chan T, value T) {
	select {
	case c <- value:
	default:
	}
}

// join makes a handshake, and takes the downlink.
func (v *visitor) join(limit time.Duration) bool {
	m := control.Message{Kind: control.Join, Handshake: transporttest.Initiation(v.index, loopbackKey)}
	binary.BigEndian.PutUint32(m.Session[:], v.index)
	m.ClientKey = peerKey(v.index)
	first := v.seq + 1
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); {
		v.seq++
		m.Seq = v.seq
		if v.Send([][]byte{v.box.Seal(m, 400)}) != nil {
			return false
		}
		select {
		case ack := <-v.acks:
			m.Challenge = ack.Challenge
			if ack.Downlink && ack.Acked >= first {
				return true
			}
		case <-time.After(resendInterval):
			m.Handshake = transporttest.Initiation(v.index, loopbackKey) // the relay forwards no copy
		}
	}
	return false
}

// ping sends 1200 bytes once, and reports whether it came back in time.
func (v *visitor) ping(limit time.Duration) bool {
	v.counter++
	if v.Send([][]byte{transporttest.Data(v.index, v.counter, 1200)}) != nil {
		return false
	}
	for timeout := time.After(limit); v.echoed.Load() != v.counter; {
		select {
		case <-v.echoes:
		case <-timeout:
			return false
		}
	}
	return true
}

// served pings until a packet comes back. It backs off, or on a slow machine
// a crowd would ask faster than it can be answered.
func (v *visitor) served() bool {
	for limit := resendInterval; limit < patience; limit *= 2 {
		if v.ping(limit) {
			return true
		}
	}
	return false
}
