package sandbox

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/tetratelabs/wazero/api"

	"github.com/wgmux/wgmux/internal/wasm/meter"
)

// Limits on one call.
const (
	// maxFuel is about so many instructions, or nanoseconds in host functions.
	// Most of it is for a Go guest's collector, which runs inside calls.
	maxFuel = 150_000_000
	// maxStack is about a thousand frames of a Go guest, or 16384 of the smallest.
	maxStack = 1 << 20

	// A guest gets its fuel in portions. Between them it is in Go, where the
	// collector can stop it. Most calls need only one, and read no clock.
	portion = 50_000
	// Code that always misses the cache takes 300 times as long for its fuel,
	// so time is limited too. A portion counts for no more than such code needs,
	// so that a busy or sleeping machine does not get an honest guest stopped.
	maxTime        = 64 * time.Millisecond
	maxPortionTime = 4 * time.Millisecond
	// Elsewhere an interpreter runs the guest: slowly, but holding up nobody else.
	timed = runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64"

	priceHostCall = 200
)

var (
	errFuel  = errors.New("it ran too long: the instructions for one call are used up")
	errTime  = errors.New("it ran too long: the time for one call is used up")
	errStack = errors.New("its calls nest too deep")
)

// A budget is what the current call has used.
type budget struct {
	fuel, stack api.MutableGlobal

	spent    int64 // before the current portion
	elapsed  time.Duration
	refilled time.Duration // on the clock; 0 during the first portion
}

var exhausted = Func{meter.ImportModule, meter.ImportName, ":", func(_ context.Context, in *Instance, _ []uint64) {
	if int64(in.stack.Get()) < 0 {
		in.Trap(errStack)
	}
	in.Charge(0)
}}

// Refuel renews the budget of instructions and time. A call that lasts as long
// as a connection needs this from each host function that waits.
func (in *Instance) Refuel() {
	in.spent = 0
	in.elapsed = 0
	in.refilled = 0
	in.fuel.Set(portion)
}

// Spent returns about how long the last call ran, without reading a clock.
func (in *Instance) Spent() time.Duration {
	return max(in.elapsed, time.Duration(in.spent+portion-int64(in.fuel.Get())))
}

// Charge is for host functions, which take fuel before they work.
func (in *Instance) Charge(fuel int64) {
	left := int64(in.fuel.Get()) - fuel
	if left < 0 {
		in.refill(portion - left)
		left = portion
	}
	in.fuel.Set(uint64(left))
}

func (in *Instance) refill(used int64) {
	in.spent += used
	if in.spent > maxFuel {
		in.Trap(errFuel)
	}
	now := in.Clock()
	if timed && in.refilled != 0 {
		in.elapsed += min(now-in.refilled, maxPortionTime)
	}
	in.refilled = now
	if in.elapsed > maxTime {
		in.Trap(errTime)
	}
}
