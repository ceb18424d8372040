//go:build !small

package offers

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"aead.dev/minisign"

	"github.com/wgmux/wgmux/internal/wasm/modfile"
	"github.com/wgmux/wgmux/wasm"
)

func trusted(trust []wasm.TrustKey, id string) bool {
	return slices.ContainsFunc(trust, func(k wasm.TrustKey) bool { return k.ID() == id })
}

// verify checks that code is o's module, and what its signature says.
func (o offer) verify(code []byte, trust []wasm.TrustKey) (version, error) {
	if sha256.Sum256(code) != o.Module {
		return version{}, errors.New("its module does not match its digest")
	}
	s, err := wasm.Verify(code, []byte(o.Signature), trust)
	if err != nil {
		return version{}, err
	}
	if s.Name == "" {
		return version{}, errors.New(`its module's signature states no version; sign it with "wgmux module sign"`)
	}
	return version{s.Name, s.Version, s.Key.ID(), o.Module}, nil
}

// attach gives o the module in a file.
func (o *offer) attach(path string, trust []wasm.TrustKey) ([]byte, version, error) {
	code, err := readFile(path, maxModule)
	if err != nil {
		return nil, version{}, err
	}
	signature, err := readFile(path+modfile.SignatureSuffix, maxSignature)
	if err != nil {
		return nil, version{}, fmt.Errorf("an offered module must be signed: %w", err)
	}
	o.Module = sha256.Sum256(code)
	o.Signature = string(signature)
	v, err := o.verify(code, trust)
	return code, v, err
}

// claim returns what o's signature says, unchecked. It leaves out what it
// cannot read.
func (o offer) claim() version {
	var s minisign.Signature
	if s.UnmarshalText([]byte(o.Signature)) != nil {
		return version{}
	}
	v := version{signer: fmt.Sprintf("%016X", s.KeyID), module: o.Module}
	_, _ = fmt.Sscanf(s.TrustedComment, "wgmux-module name=%s version=%d", &v.name, &v.number) // verify will complain
	v.name = printable(v.name)
	return v
}
