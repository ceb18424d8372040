package awg

import (
	"crypto/cipher"
	"crypto/subtle"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/blake2s"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

const (
	macSize = blake2s.Size128
	// maxPending is how many handshake messages can still get a cookie reply.
	// WireGuard takes one only for its newest, of which a race may send copies.
	maxPending = 4

	// A cookie reply is a word, an index, a nonce, and the sealed cookie.
	nonceStart  = 8
	sealedStart = nonceStart + chacha20poly1305.NonceSizeX
)

// A recipient is what WireGuard derives from the public key that a message is for.
type recipient struct {
	key     transport.Key
	mac1    wire.MAC1
	cookies cipher.AEAD // of the replies that it sends
}

func newRecipient(key transport.Key) *recipient {
	cookieKey := blake2s.Sum256(append([]byte("cookie--"), key[:]...))
	cookies, _ := chacha20poly1305.NewX(cookieKey[:]) // fails only on a key of the wrong size
	return &recipient{key, wire.NewMAC1(key), cookies}
}

// A direction mends the MACs of the handshake messages that go one way, since
// they cover the type word. Cookie replies come the other way, so Encode and
// Decode both use it.
type direction struct {
	recipient atomic.Pointer[recipient] // nil until known

	mu      sync.Mutex
	pending []rewriting
	cookie  []byte // it needs no expiry, as the sender stops using it
}

// A rewriting is one message's mac1, before and after.
type rewriting struct {
	sender     uint32
	to         *recipient
	came, went [macSize]byte
}

// rewrite gives an initiation or response another type word. It reports false
// for one with a wrong mac1, which must not leave here with a right one.
func (d *direction) rewrite(p []byte, newWord uint32) bool {
	to := d.recipient.Load()
	if to == nil || !to.mac1.Valid(p) {
		return false
	}
	body := p[:len(p)-macSize]
	mac1 := body[len(body)-macSize:]
	mac2 := p[len(body):]

	d.mu.Lock()
	defer d.mu.Unlock()
	hasCookie := d.cookie != nil && subtle.ConstantTimeCompare(mac2, sumMAC2(d.cookie, body)) == 1
	r := rewriting{sender: wire.Sender(p), to: to, came: [macSize]byte(mac1)}
	if newWord != word(p) {
		setWord(p, newWord)
		to.mac1.Sign(p)
		clear(mac2)
	}
	if hasCookie {
		copy(mac2, sumMAC2(d.cookie, body))
	}
	r.went = [macSize]byte(mac1)
	if len(d.pending) == maxPending {
		d.pending = slices.Delete(d.pending, 0, 1)
	}
	d.pending = append(d.pending, r)
	return true
}

// reseal binds a cookie reply to the mac1 that its receiver wrote, and keeps the
// cookie. It reports false, and changes nothing, unless it answers a rewriting.
func (d *direction) reseal(reply []byte) bool {
	nonce := reply[nonceStart:sealedStart]
	sealed := reply[sealedStart:]
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.pending {
		if r.sender != wire.Receiver(reply) {
			continue
		}
		if cookie, err := r.to.cookies.Open(nil, nonce, sealed, r.went[:]); err == nil {
			// The nonce serves twice, under a key that anyone with the public key has.
			r.to.cookies.Seal(sealed[:0], nonce, cookie, r.came[:])
			d.cookie = cookie
			return true
		}
	}
	return false
}

func sumMAC2(cookie, body []byte) []byte {
	h, _ := blake2s.New128(cookie) // fails only on a key of the wrong size
	h.Write(body)
	return h.Sum(nil)
}
