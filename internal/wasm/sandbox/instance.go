package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/wgmux/wgmux/internal/wasm/meter"
)

// An Instance is a running module, for one goroutine at a time. After any
// error its state is unknown, and it is good only for Close.
type Instance struct {
	ctx    context.Context
	module api.Module
	memory api.Memory
	fault  error // from a host function

	started time.Time
	budget
	log  *Log
	line []byte // of output, not yet ended
}

type instanceKey struct{}

// Start makes an instance. None of the module's code runs yet.
func (p *Program) Start(ctx context.Context) (*Instance, error) {
	in := &Instance{log: p.log, started: time.Now()}
	in.ctx = context.WithValue(ctx, instanceKey{}, in)
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions()
	var err error
	in.module, err = p.runtime.InstantiateModule(experimental.WithMemoryAllocator(in.ctx, allocator), p.compiled, config)
	if err != nil {
		return nil, err
	}
	in.memory = in.module.ExportedMemory("memory")
	if in.memory == nil {
		in.Close()
		return nil, errors.New(`it exports no memory named "memory"`)
	}
	in.fuel = in.module.ExportedGlobal(meter.Fuel).(api.MutableGlobal)
	in.stack = in.module.ExportedGlobal(meter.Stack).(api.MutableGlobal)
	return in, nil
}

// Clock is monotonic, and above zero as Go guests need.
func (in *Instance) Clock() time.Duration { return time.Second + time.Since(in.started) }

// Function returns an exported function, or nil.
func (in *Instance) Function(name string) api.Function { return in.module.ExportedFunction(name) }

// Call calls f with fresh budgets. Arguments and results are in values.
func (in *Instance) Call(f api.Function, values []uint64) error {
	in.Refuel()
	in.stack.Set(maxStack)
	err := f.CallWithStack(in.ctx, values)
	switch {
	case err == nil:
		return nil
	case in.fault != nil:
		return in.fault
	case strings.Contains(err.Error(), "stack overflow"): // the interpreter's own limit is lower
		return errStack
	}
	reason, _, _ := strings.Cut(err.Error(), "\n") // a stack trace follows
	return fmt.Errorf("it trapped: %s", strings.TrimPrefix(reason, "wasm error: "))
}

// Memory returns guest memory, which stays valid until the guest runs again.
func (in *Instance) Memory(address, length uint32) (b []byte, ok bool) {
	return in.memory.Read(address, length)
}

// Reserve grows the memory to size bytes, if it is smaller and the module allows that.
func (in *Instance) Reserve(size uint32) {
	if have := in.memory.Size(); have < size {
		in.memory.Grow((size - have) / pageSize)
	}
}

// Close frees the instance.
func (in *Instance) Close() { in.module.Close(context.Background()) }

// Trap is for host functions: it stops the guest, and does not return.
func (in *Instance) Trap(reason error) {
	in.fault = reason
	panic(reason) // the runtime recovers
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
