package wasm

import (
	"net/url"

	"github.com/wgmux/wgmux/internal/wasm/abi"
	"github.com/wgmux/wgmux/transport"
)

// These give tests a module's codecs without sockets, so that time can be virtual.

func (m *Module) ClientCodec(w transport.Wire, config url.Values) (transport.Codec, error) {
	e, err := m.start(abi.Client, flatten(config))
	if err != nil {
		return nil, err
	}
	return e.dial(w)
}

func (m *Module) RelayCodecs(config url.Values) (transport.CodecMaker, error) {
	e, err := m.start(abi.Relay, flatten(config))
	if err != nil {
		return nil, err
	}
	return e.accept, nil
}

const (
	Allowance     = allowance
	AllowanceRate = allowanceRate
	RestartDelay  = restartDelay
	MaxFlows      = maxFlows
)
