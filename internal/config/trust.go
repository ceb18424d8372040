package config

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/wgmux/wgmux/internal/host/files"
)

// maxKeyFile has room for the longest comment that minisign writes.
const maxKeyFile = 16 << 10

// ParseTrustKey reads a key, or the file that holds one. The error never quotes
// s, which may be a secret key given by mistake.
func ParseTrustKey(s string) (TrustKey, error) {
	if k, ok := decodeTrustKey(strings.TrimSpace(s)); ok {
		return k, nil
	}
	text, err := files.Read(s, maxKeyFile)
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		return TrustKey{}, fmt.Errorf(`not a minisign public key (56 characters, from "RW"), nor a file that can be read: %w`, named.Err)
	}
	if k, ok := decodeTrustKey(string(text)); ok {
		return k, nil
	}
	return TrustKey{}, errors.New("the file does not hold a minisign public key; its name usually ends in .pub")
}
