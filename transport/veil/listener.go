package veil

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/wgmux/wgmux/internal/carrier/secrets"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// Listen serves veil on a "host:port" address, to clients that have any of the
// secrets. Each is tried on a stranger's datagram, so keep them few. The
// listener is a [transport.SecretUser].
func Listen(address string, secrets ...transport.Secret) (transport.Listener, error) {
	l := new(listener)
	l.SetSecrets(secrets)
	if len(l.secrets.All()) == 0 {
		return nil, errNoSecret
	}
	udp, err := transport.ListenCodec(address, func(w transport.Wire) (transport.Codec, error) {
		return &serverCodec{listener: l, wire: w}, nil
	})
	if err != nil {
		return nil, err
	}
	l.Listener = udp
	l.RejectCounter = udp.(transport.RejectCounter)
	l.SocketOwner = udp.(transport.SocketOwner)
	return l, nil
}

type listener struct {
	transport.Listener
	transport.RejectCounter
	transport.SocketOwner
	secrets secrets.Set[keyPair]
}

func (l *listener) SetSecrets(all []transport.Secret) { l.secrets.Replace(all, newKeyPair) }

// A serverCodec keeps to the secret of the first datagram that decodes. Nothing
// is sent on a flow before that.
type serverCodec struct {
	codec
	listener *listener
	wire     transport.Wire
	unwatch  atomic.Pointer[func() bool]
}

func (c *serverCodec) Decode(b *transport.Batch) {
	if c.decoder.keys == nil && !slices.ContainsFunc(b.Packets, c.choose) {
		b.Packets = b.Packets[:0]
		return
	}
	c.codec.Decode(b)
}

// choose takes the secret that datagram decodes under, and reports whether there is one.
func (c *serverCodec) choose(datagram []byte) bool {
	if len(datagram) < wire.KeepaliveSize {
		return false
	}
	for _, secret := range c.listener.secrets.All() {
		// Decoding overwrites. The header alone spares nearly all junk the copy.
		header := c.decoder.nonce[:headerSize]
		secret.Value.up.header.Decrypt(header, datagram)
		if header[0] != formData && header[0] != formSealed {
			continue
		}
		if trial := (decoder{keys: secret.Value.up}); trial.decode(bytes.Clone(datagram)) == nil {
			continue
		}
		c.decoder.keys = secret.Value.up
		c.encoder.keys = secret.Value.down
		c.unwatch.Store(new(secret.OnRevoke(func() { c.wire.Fail(errRevoked) })))
		return true
	}
	return false
}

func (c *serverCodec) Close() error {
	if unwatch := c.unwatch.Load(); unwatch != nil {
		(*unwatch)()
	}
	return nil
}
