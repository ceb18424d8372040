package wasm

import (
	"context"
	"errors"
	"fmt"

	"github.com/tetratelabs/wazero/api"

	"github.com/wgmux/wgmux/internal/wasm/abi"
	"github.com/wgmux/wgmux/internal/wasm/hostcrypto"
	"github.com/wgmux/wgmux/internal/wasm/sandbox"
)

// maxOverhead is what the budget still covers when it is added to a keepalive.
const maxOverhead = 240

// An export is a function of the module that the host calls.
type export int

const (
	exportABI export = iota
	exportInitialize
	exportBuffer
	exportConfigure
	exportWindow
	exportOpen
	exportEncode
	exportDecode
	exportTimer
	exportClose
)

var exports = [...]struct {
	name, typ string
	optional  bool
}{
	exportABI:        {"wgmux_abi", ":i", false},
	exportInitialize: {"_initialize", ":", true},
	exportBuffer:     {"wgmux_buffer", ":i", false},
	exportConfigure:  {"wgmux_configure", "ii:i", false},
	exportWindow:     {"wgmux_window", ":i", true},
	exportOpen:       {"wgmux_open", "i:i", true},
	exportEncode:     {"wgmux_encode", "ii:i", false},
	exportDecode:     {"wgmux_decode", "ii:i", false},
	exportTimer:      {"wgmux_timer", "i:i", true},
	exportClose:      {"wgmux_close", "i:", true},
}

func checkExports(p *sandbox.Program) error {
	for _, e := range exports {
		switch typ := p.Export(e.name); {
		case typ == "" && !e.optional:
			return fmt.Errorf("not a packet module of ABI version %d: it does not export %s", abi.Version, e.name)
		case typ != "" && typ != e.typ:
			return fmt.Errorf("it exports %s with the wrong type", e.name)
		}
	}
	return nil
}

// An instance is a running module, as the packet ABI sees it.
type instance struct {
	sandbox   *sandbox.Instance
	functions [len(exports)]api.Function
	values    [2]uint64
	buffer    uint32 // its address
	window    int    // how much of each input the module wants; 0 for all

	requests requests
	ciphers  hostcrypto.Ciphers
	hkdf     hostcrypto.HKDF
}

type instanceKey struct{}

// newInstance starts and configures a module.
func newInstance(p *sandbox.Program, role uint32, settings [][]byte) (_ *instance, overhead int, err error) {
	in := new(instance)
	if in.sandbox, err = p.Start(context.WithValue(context.Background(), instanceKey{}, in)); err != nil {
		return nil, 0, err
	}
	for i, e := range exports {
		in.functions[i] = in.sandbox.Function(e.name)
	}
	if err = in.initialize(); err != nil {
		err = fmt.Errorf("at start: %w", err)
	} else {
		overhead, err = in.configure(role, settings)
	}
	if err != nil {
		in.sandbox.Close()
		return nil, 0, err
	}
	return in, overhead, nil
}

func (in *instance) initialize() error {
	if _, err := in.call(exportInitialize, 0, 0); err != nil {
		return err
	}
	version, err := in.call(exportABI, 0, 0)
	if err != nil {
		return err
	}
	if version != abi.Version {
		return fmt.Errorf("it is for ABI version %d, and this wgmux has version %d", version, abi.Version)
	}
	if in.buffer, err = in.call(exportBuffer, 0, 0); err != nil {
		return err
	}
	// Memory never shrinks, so one check is enough.
	if _, ok := in.sandbox.Memory(in.buffer, abi.BufferSize); !ok {
		return errors.New("its buffer is outside its memory")
	}
	return nil
}

func (in *instance) configure(role uint32, settings [][]byte) (overhead int, err error) {
	if in.load(settings) < len(settings) {
		return 0, fmt.Errorf("the configuration is over the limit of %d settings or %d KiB", abi.MaxInputs/2, abi.DataSize>>10)
	}
	declared, err := in.call(exportConfigure, role, uint32(len(settings)))
	switch {
	case err != nil:
		return 0, fmt.Errorf("at start: %w", err)
	case in.requests.failure != nil:
		return 0, in.requests.failure
	case declared > maxOverhead:
		return 0, fmt.Errorf("it declares an overhead of %d bytes, which is not from 0 to %d", int32(declared), maxOverhead)
	}
	window, err := in.call(exportWindow, 0, 0)
	if err == nil && window > abi.MaxWindow {
		err = fmt.Errorf("it declares a window of %d bytes, which is not from 0 to %d", int32(window), abi.MaxWindow)
	}
	in.window = int(window)
	return int(declared), err
}

// call returns 0 for an optional function that the module does not have.
func (in *instance) call(e export, a, b uint32) (uint32, error) {
	in.requests = requests{}
	if in.functions[e] == nil {
		return 0, nil
	}
	in.values = [2]uint64{uint64(a), uint64(b)}
	err := in.sandbox.Call(in.functions[e], in.values[:])
	return uint32(in.values[0]), err
}
