package transporttest

import (
	"crypto/rand"
	"encoding/binary"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// Data returns a packet of size bytes, at least 32, in the shape of WireGuard's data.
func Data(receiver uint32, counter uint64, size int) []byte {
	p := message(wire.Data, size)
	binary.LittleEndian.PutUint32(p[4:], receiver)
	binary.LittleEndian.PutUint64(p[8:], counter)
	return p
}

// Initiation returns a packet in the shape of an initiation, with a valid mac1.
func Initiation(sender uint32, to transport.Key) []byte {
	p := message(wire.Initiation, wire.InitiationSize)
	binary.LittleEndian.PutUint32(p[4:], sender)
	return sign(p, to)
}

// Response returns a packet in the shape of a response, with a valid mac1.
func Response(sender, receiver uint32, to transport.Key) []byte {
	p := message(wire.Response, wire.ResponseSize)
	binary.LittleEndian.PutUint32(p[4:], sender)
	binary.LittleEndian.PutUint32(p[8:], receiver)
	return sign(p, to)
}

// Cookie returns a packet in the shape of a cookie reply.
func Cookie(receiver uint32) []byte {
	p := message(wire.Cookie, wire.CookieSize)
	binary.LittleEndian.PutUint32(p[4:], receiver)
	return p
}

func message(kind wire.Kind, size int) []byte {
	p := make([]byte, size)
	p[0] = byte(kind)
	rand.Read(p[4:])
	return p
}

func sign(p []byte, to transport.Key) []byte {
	mac := wire.NewMAC1(to)
	mac.Sign(p)
	clear(p[len(p)-16:]) // mac2 is zero unless the peer is under load
	return p
}
