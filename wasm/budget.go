package wasm

import (
	"time"

	"github.com/wgmux/wgmux/internal/wg/wire"
)

// What a flow may send. A packet counts with its headers, so that small ones
// are not free.
const (
	headerSize = 48 // IPv6 and UDP
	multiple   = 4
	maxSaved   = 64 << 10 // from one call to the next, so that no flood can be saved up

	allowance     = 16 << 10 // for handshakes and decoys
	allowanceRate = 2 << 10  // a second
)

// A budget ties a flow's traffic to WireGuard's, so that the congestion control
// of what is tunnelled still governs it.
//
// A relay's flow is a stranger's until WireGuard has something for it. The
// address may be forged, so it is sent no more than it has sent.
type budget struct {
	established bool
	outward     int // bytes that may be sent
	inward      int // bytes that may be delivered to WireGuard

	spare    int // what is left of the allowance
	refilled time.Time
}

func sizeOf(packets [][]byte) int {
	size := len(packets) * headerSize
	for _, p := range packets {
		size += len(p)
	}
	return size
}

// earnOutward counts packets from WireGuard. Under load, that sends cookies to strangers.
func (b *budget) earnOutward(packets [][]byte) {
	if !b.established && wire.Classify(packets[0]) != wire.Cookie {
		b.established = true
	}
	if b.established {
		b.outward += multiple * sizeOf(packets)
	}
}

// earnInward counts datagrams from the network.
func (b *budget) earnInward(datagrams [][]byte) {
	size := sizeOf(datagrams)
	b.inward += multiple * size
	if !b.established {
		b.outward += size
	}
}

// spend reports whether packets of this size may pass, and if so counts them.
func (b *budget) spend(inward bool, size int) bool {
	balance := &b.outward
	if inward {
		balance = &b.inward
	}
	if size <= *balance {
		*balance -= size
		return true
	}
	return !inward && b.established && b.spendAllowance(size)
}

// spendAllowance reads the clock, which a module within its multiple never causes.
func (b *budget) spendAllowance(size int) bool {
	const perByte = time.Second / allowanceRate
	now := time.Now()
	if earned := now.Sub(b.refilled) / perByte; earned >= time.Duration(allowance-b.spare) {
		b.spare = allowance
		b.refilled = now
	} else {
		b.spare += int(earned)
		b.refilled = b.refilled.Add(earned * perByte)
	}
	if size > b.outward+b.spare {
		return false
	}
	b.spare -= size - b.outward
	b.outward = 0
	return true
}

// capSavings ends a call.
func (b *budget) capSavings() {
	b.outward = min(b.outward, maxSaved)
	b.inward = min(b.inward, maxSaved)
}
