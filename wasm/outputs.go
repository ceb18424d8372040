package wasm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"

	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/wasm/internal/abi"
)

const maxDatagram = 1<<16 - 1

var errFlood = errors.New("stopped: it sends far more than WireGuard gave it")

// collect checks the outputs of a call, and takes those that the budget
// covers. What the call is for goes to b; other datagrams go to the wire.
func (f *flow) collect(fn export, count uint32, inputs [][]byte, b *transport.Batch) error {
	if count > abi.MaxOutputs {
		return fmt.Errorf("it returned %d outputs, and the limit is %d", count, abi.MaxOutputs)
	}
	e, memory := f.engine, f.engine.instance.sandbox
	table, _ := memory.Memory(e.instance.buffer+abi.OutputsOffset, count*abi.OutputSize)
	sends, refused, unforwarded := e.sends[:0], 0, uint32(0)
	for ; len(table) >= abi.OutputSize; table = table[abi.OutputSize:] {
		address, length := binary.LittleEndian.Uint32(table), binary.LittleEndian.Uint32(table[4:])
		kind := binary.LittleEndian.Uint32(table[8:])

		var p []byte
		var ok bool
		if kind < abi.Forward {
			p, ok = memory.Memory(address, length)
		} else if i := kind - abi.Forward; i >= unforwarded && i < uint32(len(inputs)) {
			// Each input goes once at most, since whoever gets it may overwrite it.
			if end := uint64(address) + uint64(length); end <= uint64(len(inputs[i])) {
				p, ok, unforwarded = inputs[i][address:end:end], true, i+1
			}
		}
		inward := kind == abi.Deliver || kind >= abi.Forward && fn == exportDecode
		if !ok || length > maxDatagram || inward && fn != exportDecode {
			return fmt.Errorf("%s returned an invalid output: kind %d, %d bytes at %#x", exports[fn].name, kind, length, address)
		}

		switch {
		case !f.budget.spend(inward, len(p)):
			refused += len(p) + headerSize
		case kind >= abi.Forward:
			b.Packets = append(b.Packets, p)
		case inward || fn == exportEncode:
			// A copy, since the module may run again while b is in use.
			own := b.Alloc(len(p))
			copy(own, p)
			b.Packets = append(b.Packets, own)
		default:
			sends = append(sends, p)
		}
	}
	if e.sends = sends; len(sends) > 0 {
		f.wire.Write(sends)
		clear(sends)
	}
	f.budget.settle()

	// A little too much may be the answer to a forged packet, which must not end the flow.
	if refused > allowance {
		f.fail(e.module.blame(errFlood))
	} else if refused > 0 && f.budget.established {
		e.module.events.Print(slog.LevelWarn, "dropped packets of a module that is over its budget")
	}
	return nil
}
