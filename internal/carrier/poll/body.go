package poll

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"io"
	mathrand "math/rand/v2"
	"sync"
	"time"
)

const (
	// MaxConnections is what a browser opens to one host.
	MaxConnections = 6
	// MaxHold is below the 30 s after which the least patient CDNs give up.
	MaxHold = 25 * time.Second
	// MaxRoom is the most that a body is filled to. The last packet may go beyond.
	MaxRoom = 512 << 10
	// MaxBody is the most that is read of a body. It is nginx's limit.
	MaxBody = 1 << 20
	// Patience is how long a request may take, beyond its hold.
	Patience = 30 * time.Second

	ivSize     = aes.BlockSize
	headerSize = 8 + 4 + 4
	// Padding is empty frames, of two bytes each.
	maxEmptyFrames = 128
)

// A Header starts each body.
type Header struct {
	// Number is, in a response, that of its request. It tells the relay's
	// answer from a site's.
	Number uint64
	// Order counts one direction's bodies that have packets, from 1. It is 0 in the rest.
	Order uint32
	// Held is, in a response, how long the relay kept the request waiting.
	Held time.Duration
}

// A Body is that of a request or a response, while it is being made.
type Body struct {
	Header
	bytes []byte
}

// bodies are borrowed, so that a waiting request holds no memory.
var bodies = sync.Pool{New: func() any { return &Body{bytes: make([]byte, ivSize+headerSize, 4<<10)} }}

// NewBody returns an empty body.
func NewBody() *Body {
	b := bodies.Get().(*Body)
	b.Header = Header{}
	b.bytes = b.bytes[:ivSize+headerSize]
	return b
}

// Free ends the use of b and its bytes.
func (b *Body) Free() { bodies.Put(b) }

// A Mask hides the bodies of one direction from a proxy, which would see
// WireGuard's signature in them. It authenticates nothing: WireGuard does.
type Mask struct{ block cipher.Block }

// Seal pads and masks b.
func (m Mask) Seal(b *Body) {
	rand.Read(b.bytes[:ivSize])
	m.seal(b, mathrand.IntN(maxEmptyFrames))
}

func (m Mask) seal(b *Body, emptyFrames int) {
	b.bytes = append(b.bytes, make([]byte, 2*emptyFrames)...)
	masked := b.bytes[ivSize:]
	binary.BigEndian.PutUint64(masked, b.Number)
	binary.BigEndian.PutUint32(masked[8:], b.Order)
	binary.BigEndian.PutUint32(masked[12:], uint32(b.Held.Microseconds()))
	cipher.NewCTR(m.block, b.bytes[:ivSize]).XORKeyStream(masked, masked)
}

// Open reads a body's header, and returns the rest with its mask removed.
func (m Mask) Open(body io.Reader) (Header, io.Reader, error) {
	start := make([]byte, ivSize+headerSize)
	if _, err := io.ReadFull(body, start); err != nil {
		return Header{}, nil, err
	}
	mask := cipher.NewCTR(m.block, start[:ivSize])
	fields := start[ivSize:]
	mask.XORKeyStream(fields, fields)
	header := Header{
		Number: binary.BigEndian.Uint64(fields),
		Order:  binary.BigEndian.Uint32(fields[8:]),
		Held:   time.Duration(binary.BigEndian.Uint32(fields[12:])) * time.Microsecond,
	}
	return header, cipher.StreamReader{S: mask, R: io.LimitReader(body, MaxBody)}, nil
}
