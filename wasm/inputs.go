package wasm

import (
	"encoding/binary"

	"github.com/wgmux/wgmux/internal/wasm/abi"
	"github.com/wgmux/wgmux/internal/wg/wire"
)

// A header is the usual window, which is copied without a call.
type header = [wire.HeaderSize]byte

// load copies as many inputs as fit into the buffer, and returns their number.
func (in *instance) load(inputs [][]byte) int {
	buffer, _ := in.sandbox.Memory(in.buffer, abi.BufferSize)
	table := (*[abi.MaxInputs * abi.InputSize]byte)(buffer)
	data := buffer[abi.DataOffset:]
	address := in.buffer + abi.DataOffset
	window := in.window
	inputs = inputs[:min(len(inputs), abi.MaxInputs)]
	for i, p := range inputs {
		binary.LittleEndian.PutUint64(table[i*abi.InputSize:], uint64(address)|uint64(len(p))<<32)
		slot := window
		switch {
		case window == len(header{}) && len(p) >= len(header{}):
			h := header(p)
			*(*header)(data) = h
		case window > 0:
			copy(data[:window], p)
		case len(p) <= len(data):
			slot = copy(data, p)
		default:
			return i
		}
		address += uint32(slot)
		data = data[slot:]
	}
	return len(inputs)
}

// copyBack writes the module's changes to the windows of some inputs, the
// first of which has the given index.
func (in *instance) copyBack(first uint32, inputs [][]byte) {
	window := in.window
	if window == 0 {
		return
	}
	data, _ := in.sandbox.Memory(in.buffer+abi.DataOffset+first*uint32(window), uint32(len(inputs)*window))
	for _, p := range inputs {
		if window == len(header{}) && len(p) >= len(header{}) {
			h := header(data)
			*(*header)(p) = h
		} else {
			copy(p, data[:window])
		}
		data = data[window:]
	}
}
