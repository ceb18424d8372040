package wasm

import (
	"encoding/binary"

	"github.com/wgmux/wgmux/wasm/internal/abi"
)

// load copies as many inputs as fit into the buffer, and returns their number.
func (in *instance) load(inputs [][]byte) int {
	buffer, _ := in.sandbox.Memory(in.buffer, abi.BufferSize)
	inputs = inputs[:min(len(inputs), abi.MaxInputs)]
	offset := abi.DataOffset
	for i, p := range inputs {
		binary.LittleEndian.PutUint64(buffer[i*abi.InputSize:], uint64(in.buffer+uint32(offset))|uint64(len(p))<<32)
		switch {
		case in.window > 0:
			copyWindow(buffer[offset:][:in.window], p)
			offset += in.window
		case len(p) <= abi.BufferSize-offset:
			offset += copy(buffer[offset:], p)
		default:
			return i
		}
	}
	return len(inputs)
}

// copyBack writes the module's changes to the windows of some inputs, the
// first of which has the given index.
func (in *instance) copyBack(first uint32, inputs [][]byte) {
	if in.window == 0 {
		return
	}
	windows, _ := in.sandbox.Memory(in.buffer+abi.DataOffset+first*uint32(in.window), uint32(len(inputs)*in.window))
	for i, p := range inputs {
		copyWindow(p, windows[i*in.window:][:in.window])
	}
}

// copyWindow is copy, without a call for the size of WireGuard's header.
func copyWindow(dst, src []byte) {
	if min(len(dst), len(src)) == 16 {
		header := [16]byte(src)
		*(*[16]byte)(dst) = header
	} else {
		copy(dst, src)
	}
}
