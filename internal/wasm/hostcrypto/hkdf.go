package hostcrypto

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"

	"github.com/wgmux/wgmux/internal/carrier/kdf"
	"github.com/wgmux/wgmux/internal/wasm/abi"
)

const maxInput = 4096

// An HKDF computes RFC 5869 within the ABI's limits. The zero value is ready
// for use by one goroutine.
type HKDF struct{ sha1, sha256 *kdf.HKDF }

// Derive fills out.
func (k *HKDF) Derive(algorithm uint32, out, secret, salt, info []byte) error {
	if k.sha1 == nil {
		k.sha1 = kdf.New(sha1.New())
		k.sha256 = kdf.New(sha256.New())
	}
	var (
		chosen *kdf.HKDF
		size   int
	)
	switch algorithm {
	case abi.SHA1:
		chosen = k.sha1
		size = sha1.Size
	case abi.SHA256:
		chosen = k.sha256
		size = sha256.Size
	default:
		return fmt.Errorf("there is no hash %d", algorithm)
	}
	if len(out) > 255*size || max(len(secret), len(salt), len(info)) > maxInput {
		return fmt.Errorf("the limits are %d bytes of output, and %d for each input", 255*size, maxInput)
	}
	chosen.Derive(out, secret, salt, info)
	return nil
}
