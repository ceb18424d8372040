package wasm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"

	"github.com/wgmux/wgmux/internal/wasm/abi"
	"github.com/wgmux/wgmux/transport"
)

const maxDatagram = 1<<16 - 1

var errFlood = errors.New("stopped: it sends far more than WireGuard gave it")

// collect checks the outputs of a call, and takes those that the budget
// covers. What the call is for goes to b; other datagrams go to the wire.
func (f *flow) collect(fn export, count uint32, inputs [][]byte, b *transport.Batch) error {
	if count > abi.MaxOutputs {
		return fmt.Errorf("it returned %d outputs, and the limit is %d", count, abi.MaxOutputs)
	}
	e := f.engine
	memory := e.instance.sandbox
	table, _ := memory.Memory(e.instance.buffer+abi.OutputsOffset, count*abi.OutputSize)
	sends := e.sends[:0]
	refused := 0
	unforwarded := uint32(0) // each input goes once at most, since whoever gets it may overwrite it
	for ; len(table) >= abi.OutputSize; table = table[abi.OutputSize:] {
		address := binary.LittleEndian.Uint32(table)
		length := binary.LittleEndian.Uint32(table[4:])
		kind := binary.LittleEndian.Uint32(table[8:])

		var part [1][]byte
		packets := part[:]
		ok := false
		switch end := uint64(address) + uint64(length); {
		case kind < abi.Forward:
			part[0], ok = memory.Memory(address, length)
		case kind == abi.Forward:
			ok = address >= unforwarded && end <= uint64(len(inputs))
			if ok {
				packets = inputs[address:end]
				unforwarded = uint32(end)
				e.instance.copyBack(address, packets)
			}
		default:
			i := kind - abi.ForwardPart
			ok = i >= unforwarded && i < uint32(len(inputs)) && end <= uint64(len(inputs[i]))
			if ok {
				part[0] = inputs[i][address:end:end]
				unforwarded = i + 1
				e.instance.copyBack(i, inputs[i:i+1])
			}
		}
		inward := kind == abi.Deliver || (kind >= abi.Forward && fn == exportDecode)
		misdirected := inward && fn != exportDecode
		if !ok || length > maxDatagram || misdirected {
			return fmt.Errorf("%s returned an invalid output: kind %d, address %#x, length %d", exports[fn].name, kind, address, length)
		}

		p := part[0]
		size := sizeOf(packets)
		switch affordable := f.budget.spend(inward, size); {
		case !affordable:
			refused += size
		case kind >= abi.Forward:
			b.Packets = append(b.Packets, packets...)
		case inward || fn == exportEncode:
			// A copy, since the module may run again while b is in use.
			own := b.Alloc(len(p))
			copy(own, p)
			b.Packets = append(b.Packets, own)
		default:
			sends = append(sends, p)
		}
	}
	e.sends = sends
	if len(sends) > 0 {
		f.wire.Write(sends)
		clear(sends)
	}
	f.budget.capSavings()

	// A little too much may be the answer to a forged packet, which must not end the flow.
	if refused > allowance {
		f.fail(e.module.wrapError(errFlood))
	} else if refused > 0 && f.budget.established {
		e.module.events.Print(slog.LevelWarn, "dropped packets of a module that is over its budget")
	}
	return nil
}
