package ss

import (
	"crypto/sha1"
	"crypto/subtle"
)

const subkeyInfo = "ss-subkey"

// subkey is HKDF-SHA1 (RFC 5869), of which the first len(master) bytes are
// valid. It runs for every datagram, where crypto/hkdf's many allocations would
// be the largest cost; a test holds the two equal.
func subkey(master, salt []byte) (key [maxKeySize]byte) {
	secret := hmacSHA1(salt, master)
	first := hmacSHA1(secret[:], []byte(subkeyInfo+"\x01"))
	if n := copy(key[:], first[:]); n < len(master) {
		message := append(make([]byte, 0, maxKeySize), first[:]...)
		second := hmacSHA1(secret[:], append(message, subkeyInfo+"\x02"...))
		copy(key[n:], second[:])
	}
	return key
}

// hmacSHA1 is RFC 2104, for a key and a message of at most maxKeySize bytes.
func hmacSHA1(key, message []byte) [sha1.Size]byte {
	inner := hashPadded(innerPad, key, message)
	return hashPadded(outerPad, key, inner[:])
}

// Each is one block of SHA-1.
const (
	innerPad = "6666666666666666666666666666666666666666666666666666666666666666" // 0x36
	outerPad = `\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\\` // 0x5c
)

func hashPadded(pad string, key, message []byte) [sha1.Size]byte {
	input := append(make([]byte, 0, sha1.BlockSize+maxKeySize), pad...)
	subtle.XORBytes(input, input, key)
	return sha1.Sum(append(input, message...))
}
