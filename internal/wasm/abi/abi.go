// Package abi holds the numbers on which the host and the Go SDK agree.
// docs/module-abi.md is their specification.
package abi

// Version is what wgmux_abi returns.
const Version = 1

// Roles, for wgmux_configure.
const (
	Client = 0
	Relay  = 1
)

// The buffer that wgmux_buffer points to: a table of inputs, a table of
// outputs, and the inputs' bytes.
const (
	MaxInputs  = 128 // as in a batch of wireguard-go
	InputSize  = 8   // address, length
	MaxOutputs = 512
	OutputSize = 12 // address, length, kind

	OutputsOffset = MaxInputs * InputSize
	DataOffset    = 8192
	DataSize      = 128 << 10
	BufferSize    = DataOffset + DataSize
)

// MaxWindow is the most that wgmux_window may return.
const MaxWindow = 256

// Kinds of output. Forward stands for a run of inputs as they arrived, and
// ForwardPart+i for a part of input i.
const (
	Send        = 0
	Deliver     = 1
	Forward     = 2
	ForwardPart = 3
)

// Ciphers, for aead_seal and aead_open.
const (
	AESGCM           = 1
	ChaCha20Poly1305 = 2

	NonceSize = 12
	TagSize   = 16
)

// Hashes, for hkdf.
const (
	SHA1   = 1
	SHA256 = 2
)
