// Package poll carries packets in ordinary HTTP requests, each of which a proxy
// may hold whole. It has the format, and both ends.
//
// Each request is a POST whose path ends in a [Ticket]. Its body brings packets
// up, and the relay keeps it waiting until there are packets to take down.
package poll

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	mathrand "math/rand/v2"
	"time"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/wgmux/wgmux/internal/carrier/web"
)

// Keys are what one token gives. The empty token gives keys that anyone has.
type Keys struct {
	ticket   cipher.AEAD
	Up, Down Mask
}

// NewKeys derives the keys of a token.
func NewKeys(token web.Token) *Keys {
	const size = chacha20poly1305.KeySize
	// These fail only on sizes.
	keys, _ := hkdf.Key(sha256.New, []byte(token), nil, "wgmux http v1", 3*size)
	ticket, _ := chacha20poly1305.NewX(keys[:size])
	up, _ := aes.NewCipher(keys[size : 2*size])
	down, _ := aes.NewCipher(keys[2*size:])
	return &Keys{ticket, Mask{up}, Mask{down}}
}

// A SessionID is chosen by the relay, so that no old request fits a new session.
type SessionID [16]byte

// A Ticket admits one request. It travels in the path, which is the one part
// that every proxy passes on, and needs no name there.
type Ticket struct {
	Session SessionID     // zero asks for a new one
	Number  uint64        // counts the session's requests from 1; random in asking for one
	Keep    int           // how many requests the relay may keep waiting
	Hold    time.Duration // how long it may keep this one
	Room    int           // bytes after which the response should end
}

const (
	nonceSize  = chacha20poly1305.NonceSizeX
	fieldsSize = 16 + 8 + 1 + 2 + 4
	maxPadding = 32
	// The longest leaves room for fields to come.
	shortestTicket = (nonceSize + fieldsSize + chacha20poly1305.Overhead) * 4 / 3
	longestTicket  = 256
)

// Seal returns t as a segment of a path, which is never the same twice.
func (k *Keys) Seal(t Ticket) string {
	nonce := make([]byte, nonceSize, longestTicket)
	rand.Read(nonce)
	return k.seal(t, nonce, mathrand.IntN(maxPadding))
}

func (k *Keys) seal(t Ticket, nonce []byte, padding int) string {
	fields := append(make([]byte, 0, fieldsSize+maxPadding), t.Session[:]...)
	fields = binary.BigEndian.AppendUint64(fields, t.Number)
	fields = append(fields, byte(t.Keep))
	fields = binary.BigEndian.AppendUint16(fields, uint16(t.Hold.Milliseconds()))
	fields = binary.BigEndian.AppendUint32(fields, uint32(t.Room))
	fields = append(fields, make([]byte, padding)...)
	return base64.RawURLEncoding.EncodeToString(k.ticket.Seal(nonce, nonce, fields, nil))
}

// decodeTicket reports whether text has the shape of a ticket.
func decodeTicket(text string) (sealed []byte, ok bool) {
	if len(text) < shortestTicket || len(text) > longestTicket {
		return nil, false
	}
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	return sealed, err == nil && len(sealed) >= nonceSize
}

// open brings what the ticket asks for within the relay's limits.
func (k *Keys) open(sealed []byte) (Ticket, bool) {
	fields, err := k.ticket.Open(nil, sealed[:nonceSize], sealed[nonceSize:], nil)
	if err != nil || len(fields) < fieldsSize {
		return Ticket{}, false
	}
	return Ticket{
		Session: SessionID(fields),
		Number:  binary.BigEndian.Uint64(fields[16:]),
		Keep:    min(int(fields[24]), MaxConnections),
		Hold:    min(time.Duration(binary.BigEndian.Uint16(fields[25:]))*time.Millisecond, MaxHold),
		Room:    int(min(binary.BigEndian.Uint32(fields[27:]), MaxRoom)),
	}, true
}
