package wasm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wgmux/wgmux/internal/wasm/abi"
	"github.com/wgmux/wgmux/internal/wasm/sandbox"
)

// Prices in fuel, near the nanoseconds that the work takes.
const (
	priceFail    = 4000
	priceCipher  = 1000 // and one for each byte
	priceKDF     = 1000
	priceKDFByte = 24
)

// imports are the host functions of the packet ABI.
var imports = []sandbox.Func{
	hostFunc("fail", "ii:", (*instance).fail),
	hostFunc("set_timer", "i:", (*instance).setTimer),
	hostFunc("set_handshaking", "i:", (*instance).setHandshaking),
	hostFunc("aead_seal", "iiiiiiii:", (*instance).aeadSeal),
	hostFunc("aead_open", "iiiiiiii:i", (*instance).aeadOpen),
	hostFunc("hkdf", "iiiiiiiii:", (*instance).deriveKey),
}

func hostFunc(name, typ string, f func(*instance, []uint64) error) sandbox.Func {
	call := func(ctx context.Context, guest *sandbox.Instance, stack []uint64) {
		if err := f(ctx.Value(instanceKey{}).(*instance), stack); err != nil {
			guest.Trap(fmt.Errorf("it misused %s: %w", name, err))
		}
	}
	return sandbox.Func{Module: "wgmux", Name: name, Type: typ, Call: call}
}

// requests are what a module asked for during one call. They take effect when
// it returns, so asking many times costs the host nothing.
type requests struct {
	failure error

	timerSet bool
	timer    time.Duration // negative to cancel

	handshakingSet, handshaking bool
}

func (in *instance) fail(args []uint64) error {
	in.sandbox.Charge(priceFail)
	in.requests.failure = errors.New(sandbox.Text(in.sandbox.Argument(args[0], args[1])))
	return nil
}

func (in *instance) setTimer(args []uint64) error {
	in.requests.timerSet = true
	in.requests.timer = time.Duration(int32(args[0])) * time.Millisecond
	return nil
}

func (in *instance) setHandshaking(args []uint64) error {
	in.requests.handshakingSet = true
	in.requests.handshaking = uint32(args[0]) != 0
	return nil
}

func (in *instance) aeadArguments(args []uint64) (algorithm uint32, key, nonce, additional, box []byte) {
	s := in.sandbox
	key = s.Argument(args[1], args[2])
	nonce = s.Argument(args[3], abi.NonceSize)
	additional = s.Argument(args[4], args[5])
	box = s.Argument(args[6], args[7])
	s.Charge(priceCipher + int64(len(additional)+len(box)))
	return uint32(args[0]), key, nonce, additional, box
}

func (in *instance) aeadSeal(args []uint64) error { return in.ciphers.Seal(in.aeadArguments(args)) }

func (in *instance) aeadOpen(args []uint64) error {
	authentic, err := in.ciphers.Open(in.aeadArguments(args))
	if authentic {
		args[0] = 1
	} else {
		args[0] = 0
	}
	return err
}

func (in *instance) deriveKey(args []uint64) error {
	s := in.sandbox
	out := s.Argument(args[1], args[2])
	secret := s.Argument(args[3], args[4])
	salt := s.Argument(args[5], args[6])
	info := s.Argument(args[7], args[8])
	// The info is hashed again for every 20 bytes of output, at worst.
	hashed := int64(len(secret)+len(salt)) + int64(len(info))*int64(len(out)/20+1)
	s.Charge(priceKDF + priceKDFByte*int64(len(out)) + 2*hashed)
	return in.hkdf.Derive(uint32(args[0]), out, secret, salt, info)
}
