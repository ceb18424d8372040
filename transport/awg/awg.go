// Package awg speaks AmneziaWG, versions 1.0 to 3.1, for a stock WireGuard, as
// client and as server.
//
// AmneziaWG is WireGuard with other type words, random prefixes and decoy
// packets. Its handshake and its encryption are WireGuard's, so translating takes
// only public keys. Choose it for a server or an app that speaks nothing else;
// package veil hides more.
//
// A translator hides less than AmneziaWG 3 itself. It cannot pad inside the
// encryption, and its WireGuard keeps the stock timers.
package awg

import "github.com/wgmux/wgmux/transport"

// Candidate returns a candidate that speaks AmneziaWG to a "host:port" address.
func Candidate(address string, o Options, server, client transport.Key) (transport.Candidate, error) {
	codec, _, err := Codecs(o, server, client)
	if err != nil {
		return transport.Candidate{}, err
	}
	return transport.CodecCandidate("awg://"+address, address, o.S[3], codec), nil
}

// Listen serves AmneziaWG on a "host:port" address. If [Options.NeedsClientKey],
// each flow is a [transport.ClientKeyUser], and sends no handshake until it has
// been told that key.
func Listen(address string, o Options, server transport.Key) (transport.Listener, error) {
	_, codec, err := Codecs(o, server, transport.Key{})
	if err != nil {
		return nil, err
	}
	return transport.ListenCodec(address, codec)
}

// Codecs returns both ends, for callers that do their own I/O. The server's end
// ignores client; see [Listen].
func Codecs(o Options, server, client transport.Key) (clientEnd, serverEnd transport.CodecMaker, err error) {
	f, err := newFormat(o)
	if err != nil {
		return nil, nil, err
	}
	toServer := newRecipient(server)
	toClient := newRecipient(client)
	clientEnd = func(transport.Wire) (transport.Codec, error) {
		c := &codec{format: f, opening: true}
		c.out.recipient.Store(toServer)
		c.in.recipient.Store(toClient)
		return c, nil
	}
	serverEnd = func(transport.Wire) (transport.Codec, error) {
		c := &codec{format: f}
		c.in.recipient.Store(toServer)
		if o.NeedsClientKey() {
			return keyedCodec{c}, nil
		}
		return c, nil
	}
	return clientEnd, serverEnd, nil
}

// A codec translates one flow.
type codec struct {
	*format
	out, in direction // towards the wire, and from it

	// These are Encode's.
	dice    dice
	opening bool // a client has yet to send
	bursts  uint32
}

// A keyedCodec is a server's that signs handshakes for the client.
type keyedCodec struct{ *codec }

func (c keyedCodec) SetClientKey(key transport.Key) {
	if known := c.out.recipient.Load(); known == nil || known.key != key {
		c.out.recipient.Store(newRecipient(key))
	}
}
