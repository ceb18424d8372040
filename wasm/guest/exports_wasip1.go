package guest

import (
	"errors"
	"unsafe"

	"github.com/wgmux/wgmux/internal/wasm/abi"
)

// An instance has one configuration and one call at a time, so its state is global.
var (
	registered Setup
	transport  Transport
	flows      []*Flow // by handle

	buffer struct {
		inputs  [abi.MaxInputs]struct{ address, length uint32 }
		outputs [abi.MaxOutputs]struct{ address, length, kind uint32 }
		_       [abi.DataOffset - abi.OutputsOffset - abi.MaxOutputs*abi.OutputSize]byte
		data    [abi.DataSize]byte
	}
	outputs uint32
	// held keeps the collector away from outputs, which the table has as numbers.
	held [abi.MaxOutputs]*byte

	scratch     [2 * abi.DataSize]byte
	scratchUsed int
)

// Register makes setup the module's. Call it from init, since main never runs.
func Register(setup Setup) { registered = setup }

func address(p *byte) uint32 { return uint32(uintptr(unsafe.Pointer(p))) }

// begin starts a call.
func begin(handle uint32) *Flow {
	outputs = 0
	scratchUsed = 0
	return flows[handle]
}

//go:wasmexport wgmux_abi
func exportABI() uint32 { return abi.Version }

//go:wasmexport wgmux_buffer
func exportBuffer() unsafe.Pointer { return unsafe.Pointer(&buffer) }

//go:wasmexport wgmux_configure
func exportConfigure(role, count uint32) int32 {
	config := &Config{Relay: role == abi.Relay}
	var h host
	for i := 0; i < int(count); i += 2 {
		config.settings = append(config.settings, setting{key: string(h.input(i)), value: string(h.input(i + 1))})
	}
	err := errors.New("it did not call guest.Register from init")
	if registered != nil {
		transport, err = config.apply(registered)
	}
	if err != nil {
		h.fail(err)
	}
	return int32(transport.Overhead)
}

//go:wasmexport wgmux_window
func exportWindow() int32 { return int32(transport.Window) }

//go:wasmexport wgmux_open
func exportOpen(handle uint32) uint32 {
	for uint32(len(flows)) <= handle {
		flows = append(flows, new(Flow))
	}
	f := begin(handle)
	f.codec = transport.Open(f)
	return outputs
}

//go:wasmexport wgmux_encode
func exportEncode(handle, count uint32) uint32 {
	f := begin(handle)
	f.codec.Encode(f, Batch{&f.host, int(count)})
	return outputs
}

//go:wasmexport wgmux_decode
func exportDecode(handle, count uint32) uint32 {
	f := begin(handle)
	f.codec.Decode(f, Batch{&f.host, int(count)})
	return outputs
}

//go:wasmexport wgmux_timer
func exportTimer(handle uint32) uint32 {
	begin(handle).wake()
	return outputs
}

//go:wasmexport wgmux_close
func exportClose(handle uint32) { flows[handle].codec = nil }
