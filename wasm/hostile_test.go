package wasm_test

import (
	"bytes"
	"runtime"
	"strings"
	"testing"

	a "github.com/wgmux/wgmux/internal/testkit/asm"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wasm/abi"
	"github.com/wgmux/wgmux/internal/wasm/sandbox"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/wasm"
)

const (
	tooLong   = "ran too long"
	badOutput = "invalid output"
	memoryEnd = assembledPages << 16
	maxPages  = sandbox.MaxMemory >> 16
)

var (
	growToLimit = a.Seq(a.Const(maxPages-assembledPages), a.MemoryGrow, a.Drop)
	// chase links 16 MiB of memory in a random cycle, and follows it: each step misses the cache.
	chase = a.Seq(growToLimit, a.Const(0), a.Set(2), a.Loop(
		a.Get(2), a.Get(2), a.Const(1664525), a.Mul, a.Const(64*12345), a.Add, a.Const(16<<20-64), a.And, a.Store,
		a.Get(2), a.Const(64), a.Add, a.Set(2), a.Get(2), a.Const(16<<20), a.Less, a.BrIf(0),
	), a.Forever(a.Get(3), bytes.Repeat(a.Load, 100), a.Set(3)))
)

// mainHostile is how many of the first are also tried under a real tunnel.
const mainHostile = 7

// hostile are bodies for wgmux_encode, and what each is stopped for.
var hostile = []struct {
	name, reason string
	body         a.Code
}{
	{"EndlessLoop", tooLong, a.Forever()},
	{"EndlessRecursion", "nest too deep", callRecursion},
	// It runs out of memory, or of time where pages come slowly.
	{"MemoryHog", "stopped", a.Forever(a.Const(1), a.MemoryGrow, a.Const(1<<16), a.Mul, a.Const(1, 1<<16), a.MemoryFill)},
	{"LogFlood", tooLong, a.Seq(store(0, 8), store(4, 2), store(8, 'x'|'\n'<<8), a.Forever(a.Const(2, 0, 1, 16), callWrite))},
	{"PacketFlood", "far more than WireGuard", a.Seq(outputs(abi.MaxOutputs, 0, 1400, abi.Send), a.Return)},
	{"WildPointer", badOutput, a.Seq(outputs(1, -16, 32, abi.Send), a.Return)},
	{"WildLength", badOutput, a.Seq(outputs(1, 16, -1, abi.Send), a.Return)},

	{"EndlessGrow", tooLong, a.Forever(a.Const(1), a.MemoryGrow, a.Drop)},
	{"EndlessCopy", tooLong, a.Seq(growToLimit, a.Forever(a.Const(0, 1, sandbox.MaxMemory-1), a.MemoryCopy))},
	{"CacheMisses", tooLong, chase},
	{"EndlessRandom", tooLong, a.Forever(a.Const(0, memoryEnd), callRandom)},
	{"EndlessSealing", tooLong, a.Forever(a.Const(abi.ChaCha20Poly1305, 0, 32, 0, 0, 0, 0, memoryEnd), callSeal)},
	{"EndlessKeys", tooLong, a.Forever(a.Const(abi.AESGCM, 0, 32, 64, 0, 0, 0, 16), callSeal)},
	{"EndlessHKDF", tooLong, a.Forever(a.Const(abi.SHA1, 0, 5100, 0, 0, 0, 0, 0, 0), callHKDF)},
	{"EndlessTimers", tooLong, a.Forever(a.Const(0), callSetTimer)},
	{"WildLoad", "out of bounds", a.Seq(a.Const(-4), a.Load)},
	{"WildCount", "outputs, and the limit", a.Seq(a.Const(-1), a.Return)},
	{"PastTheEnd", badOutput, a.Seq(outputs(1, memoryEnd-31, 32, abi.Send), a.Return)},
	{"Oversize", badOutput, a.Seq(outputs(1, 0, 1<<16, abi.Send), a.Return)},
	{"WildKind", badOutput, a.Seq(outputs(1, 0, 32, -1), a.Return)},
	{"DeliverInEncode", badOutput, a.Seq(outputs(1, 0, 32, abi.Deliver), a.Return)},
	{"ForwardPastThePacket", badOutput, a.Seq(outputs(1, 1, 148, abi.ForwardPart), a.Return)},
	{"ForwardPastTheBatch", badOutput, a.Seq(outputs(1, 0, 2, abi.Forward), a.Return)},
	{"ForwardTwice", badOutput, a.Seq(outputs(2, 0, 1, abi.Forward), a.Return)},
	{"ForwardAPartTwice", badOutput, a.Seq(outputs(2, 0, 32, abi.ForwardPart), a.Return)},
	{"WildArgument", "outside its memory", a.Seq(a.Const(memoryEnd, 1), callRandom)},
	{"WrongKeySize", "misused aead_seal", a.Seq(a.Const(abi.AESGCM, 0, 7, 0, 0, 0, 64, 16), callSeal)},
	{"OverlappingBuffers", "overlap", a.Seq(a.Const(abi.AESGCM, 0, 32, 0, 64, 32, 64, 64), callSeal)},
}

func hostileModule(t testing.TB, body a.Code) (*wasm.Module, *testenv.Log) {
	return loadAssembled(t, bodies{"wgmux_encode": a.Seq(body, a.Unreachable)})
}

func TestHostileModulesAreStopped(t *testing.T) {
	for _, h := range hostile {
		t.Run(h.name, func(t *testing.T) {
			m, log := hostileModule(t, h.body)
			client := newClient(t, m)
			packet := transporttest.Data(1, 1, 148)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			sent := client.encode(packet)
			runtime.ReadMemStats(&after)

			if err := client.failed(); err == nil || !strings.Contains(err.Error(), h.reason) {
				t.Errorf("got %v, want a failure with %q", err, h.reason)
			}
			// Memory doubles as it grows, and the host allocates for each new key.
			if used := after.TotalAlloc - before.TotalAlloc; used > 4*sandbox.MaxMemory {
				t.Errorf("it allocated %d MiB", used>>20)
			}
			if n := weight(sent...); n > 4*weight(packet)+wasm.Allowance {
				t.Errorf("it sent %d bytes", n)
			}
			if n := log.Count("module says"); n > 21 {
				t.Errorf("it logged %d lines", n)
			}
			if len(client.encode(packet))+len(client.decode(packet)) > 0 {
				t.Error("it still runs")
			}
		})
	}
}

func TestMemoryLimit(t *testing.T) {
	// It declares as its overhead how far the last page is from the limit.
	m, _ := loadAssembled(t, bodies{"wgmux_configure": a.Seq(
		a.Loop(a.Const(16), a.MemoryGrow, a.Const(1<<16), a.Less, a.BrIf(0)),
		a.Loop(a.Const(1), a.MemoryGrow, a.Const(1<<16), a.Less, a.BrIf(0)),
		a.Const(0), a.MemoryGrow, a.Const(100-maxPages), a.Add,
	)})
	if c := must(m.Candidate("", nil))(t); c.Overhead != 100 {
		t.Errorf("it grew to %d pages, want %d", c.Overhead-100+maxPages, maxPages)
	}
}

func TestRefusedAtStart(t *testing.T) {
	for _, c := range []struct {
		name, reason string
		code         []byte
	}{
		{"not WebAssembly", "not a WebAssembly module", []byte("#!/bin/sh")},
		{"too large", "limit of 8192 KiB", make([]byte, sandbox.MaxSize+1)},
		{"too much memory", "over limit", a.Module{Pages: maxPages + 1}.Bytes()},
		{"ill typed", "invalid function", assemble(bodies{"wgmux_abi": a.Add})},
		{"unknown import", `imports "system" from "env"`, assemble(nil, a.Func{From: "env", Name: "system", Type: "i:i"})},
		{"unknown WASI import", `imports "sock_open"`, assemble(nil, a.Func{From: sandbox.WASI, Name: "sock_open", Type: "iii:i"})},
		{"import of the wrong type", "wrong type", assemble(nil, a.Func{From: "wgmux", Name: "aead_open", Type: "i:"})},
		{"missing export", "does not export wgmux_decode", assemble(bodies{"wgmux_decode": nil})},
		{"export of the wrong type", "wrong type", a.Module{Funcs: []a.Func{{Name: "wgmux_abi", Type: ":"}}}.Bytes()},
		{"another ABI", "ABI version 2", assemble(bodies{"wgmux_abi": a.Const(2)})},
		{"trap", "at start: it trapped", assemble(bodies{"_initialize": a.Unreachable})},
		{"endless start", tooLong, assemble(bodies{"_initialize": a.Forever()})},
		{"wild buffer", "buffer is outside", assemble(bodies{"wgmux_buffer": a.Const(memoryEnd - abi.BufferSize + 1)})},
		{"negative overhead", "overhead of -1", assemble(bodies{"wgmux_configure": a.Const(-1)})},
		{"wild window", "window of 257", assemble(bodies{"wgmux_window": a.Const(abi.MaxWindow + 1)})},
		{"its own refusal", "test.wasm: no  ", assemble(bodies{"wgmux_configure": a.Seq(store(0, 'n'|'o'<<8|0x1b<<16), a.Const(0, 4), callFail, a.Const(0))})},
	} {
		m, _, err := load(t, c.code)
		if err == nil {
			if _, err := m.Listen("127.0.0.1:0", nil); err == nil {
				t.Errorf("%s: it listens", c.name)
			}
			_, err = m.Candidate("", nil)
		}
		if err == nil || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%s: got %v, want an error with %q", c.name, err, c.reason)
		}
	}
}

// BenchmarkHostile reports how long each hostile module runs before it is stopped.
func BenchmarkHostile(b *testing.B) {
	for _, h := range hostile {
		b.Run(h.name, func(b *testing.B) {
			m, _ := hostileModule(b, h.body)
			packet := transporttest.Data(1, 1, 148)
			for b.Loop() {
				b.StopTimer()
				client := newClient(b, m)
				b.StartTimer()
				client.encode(packet)
				if client.failed() == nil {
					b.Fatal("it was not stopped")
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/stop")
		})
	}
}

// FuzzOutputs has a module return whatever the network sends it as its outputs.
func FuzzOutputs(f *testing.F) {
	m, _ := loadAssembled(f, bodies{"wgmux_decode": a.Seq(
		a.Const(abi.OutputsOffset, abi.DataOffset+4, abi.MaxOutputs*abi.OutputSize), a.MemoryCopy, a.Const(abi.DataOffset), a.Load,
	)})
	f.Add([]byte("\x01\x00\x00\x00" + "\x00\x20\x00\x00\x20\x00\x00\x00\x01\x00\x00\x00"))
	f.Add([]byte("\x02\x00\x00\x00" + "\x01\x00\x00\x00\x02\x00\x00\x00\x03\x00\x00\x00" + "\x00\x00\x00\x00\x09"))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		client := newClient(t, m)
		defer client.close()
		if delivered := client.decode(datagram); weight(delivered...) > 4*weight(datagram) || weight(client.take()...) > wasm.Allowance {
			t.Error("it went over its budget")
		}
	})
}
