package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/wgmux/wgmux/wasm/internal/meter"
)

// priceHostCall is in fuel, of which a nanosecond of the host's time costs about one.
const priceHostCall = 200

// Why a guest was stopped.
var (
	ErrFuel  = errors.New("it ran too long: the budget of instructions for one call is used up")
	ErrStack = errors.New("its calls nest too deep")
)

// An Instance is a running module, for one goroutine at a time. After any
// error its state is unknown, and it is good only for Close.
type Instance struct {
	ctx         context.Context
	module      api.Module
	memory      api.Memory
	fuel, stack api.MutableGlobal
	fault       error // from a host function

	log  *Log
	line []byte // of output, not yet ended
}

type instanceKey struct{}

// Start makes an instance. None of the module's code runs yet.
func (p *Program) Start(ctx context.Context) (*Instance, error) {
	in := &Instance{log: p.Log}
	in.ctx = context.WithValue(ctx, instanceKey{}, in)
	var err error
	in.module, err = p.runtime.InstantiateModule(in.ctx, p.compiled, wazero.NewModuleConfig().WithName("").WithStartFunctions())
	if err != nil {
		return nil, err
	}
	if in.memory = in.module.ExportedMemory("memory"); in.memory == nil {
		in.Close()
		return nil, errors.New(`it exports no memory named "memory"`)
	}
	in.fuel = in.module.ExportedGlobal(meter.Fuel).(api.MutableGlobal)
	in.stack = in.module.ExportedGlobal(meter.Stack).(api.MutableGlobal)
	return in, nil
}

// Function returns an exported function, or nil.
func (in *Instance) Function(name string) api.Function { return in.module.ExportedFunction(name) }

// Call calls f with fresh budgets. Arguments and results are in values.
func (in *Instance) Call(f api.Function, values []uint64) error {
	in.Refuel()
	in.stack.Set(stack)
	err := f.CallWithStack(in.ctx, values)
	switch {
	case err == nil:
		return nil
	case in.fault != nil:
		return in.fault
	case int64(in.fuel.Get()) < 0:
		return ErrFuel
	case int64(in.stack.Get()) < 0:
		return ErrStack
	}
	reason, _, _ := strings.Cut(err.Error(), "\n") // a stack trace follows
	return fmt.Errorf("it trapped: %s", strings.TrimPrefix(reason, "wasm error: "))
}

// Refuel renews the budget of instructions. A call that lasts as long as a
// connection needs this from each host function that waits.
func (in *Instance) Refuel() { in.fuel.Set(Fuel) }

// Spent returns the fuel that the last call used.
func (in *Instance) Spent() int { return Fuel - int(int64(in.fuel.Get())) }

// Memory returns guest memory, which stays valid until the guest runs again.
func (in *Instance) Memory(address, length uint32) (b []byte, ok bool) {
	return in.memory.Read(address, length)
}

// Close frees the instance.
func (in *Instance) Close() { in.module.Close(context.Background()) }

// Trap is for host functions: it stops the guest, and does not return.
func (in *Instance) Trap(reason error) {
	in.fault = reason
	panic(reason) // the runtime recovers
}

// Charge is for host functions, which take fuel before they work.
func (in *Instance) Charge(fuel int64) {
	left := int64(in.fuel.Get()) - fuel
	if in.fuel.Set(uint64(left)); left < 0 {
		in.Trap(ErrFuel)
	}
}

// Argument is for host functions: it returns the memory that two i32
// arguments name, or traps.
func (in *Instance) Argument(address, length uint64) []byte {
	b, ok := in.Memory(uint32(address), uint32(length))
	if !ok {
		in.Trap(fmt.Errorf("it gave the host %d bytes at %#x, outside its memory", uint32(length), uint32(address)))
	}
	return b
}
