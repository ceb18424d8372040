package meter_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	a "github.com/wgmux/wgmux/internal/testkit/asm"
	"github.com/wgmux/wgmux/internal/wasm/meter"
)

// function returns a module whose export f has one parameter, three more locals and one global.
func function(body ...a.Code) []byte {
	return a.Module{Pages: 1, Globals: 1, Funcs: []a.Func{{Name: "f", Type: "i:", Locals: 3, Body: a.Seq(body...)}}}.Bytes()
}

func sections(s ...[]byte) []byte { return a.Seq([]byte(a.Header), a.Seq(s...)) }

var huge = a.Code{0xff, 0xff, 0xff, 0xff, 0x0f}

var refusals = []struct {
	name   string
	code   []byte
	reason string
}{
	{"empty", nil, "not a WebAssembly module"},
	{"cut short", function()[:30], "ends too early"},
	{"setting fuel", function(a.Op(0x42, 1), a.Op(0x24, 1)), "no global 1"},
	{"setting the stack", function(a.Op(0x42, 1), a.Op(0x24, 2)), "no global 2"},
	{"setting fuel by a padded index", function(a.Op(0x42, 1), a.Code{0x24, 0x81, 0x80, 0}), "no global 1"},
	{"setting the saved stack", function(a.Op(0x42, 1), a.Set(4)), "no local 4"},
	{"exporting fuel", sections(a.Section(7, []byte("\x01x\x03\x00"))), "no global 0"},
	{"taking the name of fuel", sections(a.Section(7, []byte("\x0a"+meter.Fuel+"\x00\x00"))), "reserved"},
	{"an initial value from fuel", sections(a.Section(6, a.Code{0x7e, 0, 0x23, 1, 0x0b})), "must be a constant"},
	{"an imported global", sections(a.Section(2, []byte("\x01a\x01b\x03\x7f\x00"))), "not a function"},
	{"importing the refill", a.Module{Imports: []a.Func{{From: meter.ImportModule, Name: meter.ImportName, Type: ":"}}}.Bytes(), "reserved"},
	{"calling past the last function", function(a.Call(1)), "no function 1"},
	{"a start function", sections(a.Code{8, 1, 0}), "start function"},
	{"two global sections", sections(a.Section(6), a.Section(6)), "out of order"},
	{"a tag section", sections(a.Section(13)), "unknown"},
	{"shared memory", sections(a.Section(5, a.Code{3, 1, 1})), "shared"},
	{"a tail call", function(a.Get(0), a.Op(0x12, 0)), "0x12 is not supported"},
	{"an exception", function(a.Op(0x08, 0)), "0x08 is not supported"},
	{"an atomic wait", function(a.Code{0xfe, 1, 2, 0}), "0xfe is not supported"},
	{"SIMD", function(a.Code{0xfd, 0x0f}), "SIMD"},
	{"table.grow", function(a.Code{0xfc, 15, 0}), "0xfc 15"},
	{"a typed reference as a block's type", function(a.Code{0x02, 0x63, 0x70, 0x0b}), "value type"},
	{"a second memory", function(a.Get(0), a.Code{0x28, 0x42, 1, 0}), "alignment"},
	{"code after the end", function(a.Code{0x0b}, a.Forever()), "left over"},
	{"four billion locals", sections(a.Section(1, a.Code{0x60, 0, 0}), a.Section(3, a.Code{0}), a.Section(10, a.Seq(a.Code{8, 1}, huge, a.Code{0x7f, 0x0b}))), "limit"},
	{"four billion types", sections(a.Code{1, 5}, huge), "limit"},
	{"a huge table", sections(a.Section(4, a.Seq(a.Code{0x70, 0}, huge))), "limit"},
	{"four billion elements", sections(a.Section(9, a.Seq(a.Code{0, 0x41, 0, 0x0b}, huge))), "limit"},
	{"a huge data segment", sections(a.Section(11, a.Seq(a.Code{1}, huge))), "ends too early"},
	{"a function that would fill the compiler's memory", function(bytes.Repeat(a.Seq(a.Get(0), a.If()), 6000)), "bounded memory"},
	{"a function that would keep the compiler busy", a.Module{Funcs: []a.Func{
		{Type: "i:", Locals: 400, Body: bytes.Repeat(a.Seq(a.Get(0), a.BrIf(0)), 3000)},
		{Type: "i:", Locals: 400, Body: bytes.Repeat(a.Seq(a.Get(0), a.BrIf(0)), 3000)},
	}}.Bytes(), "bounded time"},
}

func TestRefusals(t *testing.T) {
	for _, r := range refusals {
		if _, err := meter.Rewrite(r.code); err == nil || !strings.Contains(err.Error(), r.reason) {
			t.Errorf("%s: got %v, want an error with %q", r.name, err, r.reason)
		}
	}
}

// An outcome is what a call of f left.
type outcome struct {
	fuel, stack int64
	memory      []byte
	err         error
}

// call runs f(7), with budgets if the module is metered. It reports whether it could.
func call(t *testing.T, config wazero.RuntimeConfig, code []byte, fuel int64) (o outcome, ran bool) {
	ctx := context.Background()
	runtime := wazero.NewRuntimeWithConfig(ctx, config.WithMemoryLimitPages(4))
	defer runtime.Close(ctx)
	stop := api.GoFunc(func(context.Context, []uint64) { panic("stopped") })
	host := runtime.NewHostModuleBuilder(meter.ImportModule).NewFunctionBuilder().WithGoFunction(stop, nil, nil).Export(meter.ImportName)
	if _, err := host.Instantiate(ctx); err != nil {
		t.Fatal(err)
	}
	m, err := runtime.InstantiateWithConfig(ctx, code, wazero.NewModuleConfig().WithStartFunctions())
	if err != nil || m.ExportedFunction("f") == nil {
		return outcome{err: err}, false
	}
	if fuel > 0 {
		fuelGlobal, isFuel := m.ExportedGlobal(meter.Fuel).(api.MutableGlobal)
		stackGlobal, isStack := m.ExportedGlobal(meter.Stack).(api.MutableGlobal)
		if !isFuel || !isStack {
			t.Fatal("the budgets are not exported")
		}
		fuelGlobal.Set(uint64(fuel))
		stackGlobal.Set(50_000)
		defer func() {
			o.fuel = int64(fuelGlobal.Get())
			o.stack = int64(stackGlobal.Get())
		}()
	}
	_, o.err = m.ExportedFunction("f").Call(ctx, 7)
	if memory := m.ExportedMemory("memory"); memory != nil {
		all, _ := memory.Read(0, memory.Size())
		o.memory = bytes.Clone(all)
	}
	return o, true
}

func metered(t *testing.T, code []byte, fuel int64) outcome {
	t.Helper()
	code, err := meter.Rewrite(code)
	if err != nil {
		t.Fatal(err)
	}
	o, ran := call(t, wazero.NewRuntimeConfig(), code, fuel)
	if !ran {
		t.Fatal(o.err)
	}
	return o
}

// Code that is paid for long before it runs would escape the limit on time.
func TestFuelIsChargedShortlyBeforeUse(t *testing.T) {
	loads := func(n int) a.Code { return a.Seq(a.Const(0), bytes.Repeat(a.Load, n), a.Drop) }
	if o := metered(t, function(loads(20_000)), 100); o.fuel >= 0 || o.fuel < -20_000 {
		t.Errorf("a long straight run stopped with %d fuel", o.fuel)
	}
	// It traps at the bottom, before any of the loads.
	descend := a.Seq(a.Get(0), a.Const(1), a.Less, a.If(a.Unreachable), a.Get(0), a.Const(-1), a.Add, a.Call(0), loads(1000))
	if o := metered(t, function(descend), 1e6); o.err == nil || o.fuel < 1e6-1000 {
		t.Errorf("code after a call was paid for before the call: %d fuel is left", o.fuel)
	}
}

func TestStops(t *testing.T) {
	recurse := a.Seq(a.Get(0), a.Call(0))
	// It is never more than 40 deep, has no loop, and makes 2^40 calls.
	fork := a.Seq(a.Get(0), a.Const(1), a.Add, a.Set(0), a.Get(0), a.Const(47), a.Less, a.If(recurse, recurse))
	for name, body := range map[string]a.Code{
		"an empty loop":          a.Forever(),
		"a loop through a table": a.Loop(a.Get(0), a.Op(0x0e, 1, 0, 0)),
		"a tree of calls":        fork,
		"long fills":             bytes.Repeat(a.Seq(a.Const(0, 0, 1<<16), a.MemoryFill), 100),
		"long copies":            bytes.Repeat(a.Seq(a.Const(0, 0, 1<<16), a.MemoryCopy), 100),
	} {
		if o := metered(t, function(body), 1e6); o.err == nil || o.fuel >= 0 || o.fuel < -40_000 {
			t.Errorf("%s: ended with %d fuel and error %v", name, o.fuel, o.err)
		}
	}
	if o := metered(t, function(recurse), 1e6); o.err == nil || o.stack >= 0 || o.fuel < 0 {
		t.Errorf("recursion: ended with %d fuel, %d stack and error %v", o.fuel, o.stack, o.err)
	}
}

func TestEveryWayOutGivesTheStackBack(t *testing.T) {
	for _, exit := range []a.Code{nil, a.Return, a.Op(0x0c, 0), a.Block(a.Const(1), a.BrIf(1))} {
		code := a.Module{Funcs: []a.Func{{Name: "f", Type: "i:", Body: a.Forever(a.Call(1))}, {Type: ":", Body: exit}}}.Bytes()
		if o := metered(t, code, 1e6); o.fuel >= 0 || o.stack < 0 {
			t.Errorf("leaving by %x: ended with %d fuel and %d stack", exit, o.fuel, o.stack)
		}
	}
}

// tick is four instructions that count themselves in the global. One alone is a short run.
var tick = a.Seq(a.Op(0x23, 0), a.Const(4), a.Add, a.Op(0x24, 0))

// A short run is paid for by a charge that it cannot avoid. Here it is reached
// by a branch over a long one, whose charge must not be that.
func TestBranchOverALongRun(t *testing.T) {
	long := bytes.Repeat(tick, 10)
	skip := a.Seq(a.Const(1), a.BrIf(0))
	for name, skipped := range map[string]a.Code{
		"block": a.Block(skip, a.Block(), long),
		"if":    a.Seq(a.Const(0), a.If(long)),
		"loop":  a.Block(skip, a.Loop(long)),
	} {
		spent := func(after a.Code) int64 { return 1e6 - metered(t, function(skipped, after), 1e6).fuel }
		if got := spent(tick) - spent(nil); got != 4 {
			t.Errorf("after a skipped %s, a tick costs %d", name, got)
		}
	}
	spent := func(otherwise a.Code) int64 {
		return 1e6 - metered(t, function(a.Const(0), a.If(long, a.Code{0x05}, otherwise)), 1e6).fuel
	}
	if got := spent(tick) - spent(nil); got != 4 {
		t.Errorf("in an else, a tick costs %d", got)
	}
}

// program returns random control flow, which may never end. A label can be
// reached in many ways: that is where a charge could be skipped.
func program(r *rand.Rand, depth int) (code a.Code) {
	coin := a.Seq(a.Get(1), a.Const(1103515245), a.Mul, a.Const(12345), a.Add, a.Set(1), a.Get(1), a.Const(1<<20), a.And)
	for range r.IntN(6) {
		switch choice := r.IntN(9); {
		case choice == 0:
			code = a.Seq(code, coin, a.BrIf(r.IntN(depth+1)))
		case choice == 1:
			code = a.Seq(code, a.Block(coin, a.Op(0x0e, 1, r.IntN(depth+2), 0)))
		case choice < 5 || depth == 4:
			code = a.Seq(code, bytes.Repeat(tick, 1+r.IntN(2)*r.IntN(40)))
		case choice == 5:
			code = a.Seq(code, a.Block(program(r, depth+1)))
		case choice == 6:
			code = a.Seq(code, coin, a.If(program(r, depth+1), a.Code{0x05}, program(r, depth+1)))
		default:
			code = a.Seq(code, a.Loop(program(r, depth+1), coin, a.BrIf(0)))
		}
	}
	return code
}

func TestNothingRunsUnpaid(t *testing.T) {
	const fuel = 200_000
	for seed := range uint64(150) {
		code := function(a.Block(program(rand.New(rand.NewPCG(seed, 0)), 0)), a.Const(0), a.Op(0x23, 0), a.Store)
		o := metered(t, code, fuel)
		if ran := int64(binary.LittleEndian.Uint32(o.memory)); ran > fuel-o.fuel {
			t.Errorf("seed %d: %d instructions ran for %d fuel", seed, ran, fuel-o.fuel)
		}
		sameAsOriginal(t, code, o)
	}
}

// sameAsOriginal runs code without metering, which is safe if it ended with.
func sameAsOriginal(t *testing.T, code []byte, o outcome) {
	if o.fuel < 0 || o.stack < 0 {
		return
	}
	want, ran := call(t, wazero.NewRuntimeConfigInterpreter(), code, 0)
	if ran && ((o.err == nil) != (want.err == nil) || !bytes.Equal(o.memory, want.memory)) {
		t.Errorf("metering changed what %x does: %v, and before %v", code, o.err, want.err)
	}
}

// FuzzRewrite takes its input as a module and as a function's body. Whatever
// is accepted must end by itself, and do what it did before.
func FuzzRewrite(f *testing.F) {
	for _, r := range refusals {
		if len(r.code) < 200 {
			f.Add(r.code)
		}
	}
	for _, body := range []a.Code{
		a.Forever(tick), a.Seq(a.Get(0), a.Call(0)), a.Seq(a.Const(0, 1, 99), a.MemoryFill),
		a.Seq(a.Get(0), a.If(tick, a.Code{0x05}, a.Const(1), a.MemoryGrow, a.Drop)), a.Block(a.Get(0), a.Op(0x0e, 1, 0, 1)),
	} {
		f.Add(body)
		f.Add(function(body))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, code := range [][]byte{input, function(input)} {
			rewritten, err := meter.Rewrite(slices.Clip(code))
			if err != nil {
				continue
			}
			o, ran := call(t, wazero.NewRuntimeConfigInterpreter(), rewritten, 100_000)
			// The runtime trusts the counts in custom sections, which only a whole input can have.
			if ran && len(code) > len(input) {
				sameAsOriginal(t, code, o)
			}
		}
	})
}
