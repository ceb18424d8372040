package ss

import (
	"crypto/sha1"
	"sync"

	"github.com/wgmux/wgmux/internal/carrier/kdf"
)

var (
	subkeyInfo = []byte("ss-subkey")
	hkdfs      = sync.Pool{New: func() any { return kdf.New(sha1.New()) }}
)

// subkey is HKDF-SHA1, of which the first len(master) bytes are valid.
func subkey(master, salt []byte) (key [maxKeySize]byte) {
	k := hkdfs.Get().(*kdf.HKDF)
	defer hkdfs.Put(k)
	k.Derive(key[:len(master)], master, salt, subkeyInfo)
	return key
}
