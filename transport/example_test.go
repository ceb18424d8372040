package transport_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"testing"

	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/lwo"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// A prefix is a disguise that puts some text before each packet.
type prefix string

func (p prefix) Encode(b *transport.Batch) {
	for i, packet := range b.Packets {
		datagram := b.Alloc(len(p) + len(packet))
		copy(datagram[copy(datagram, p):], packet)
		b.Packets[i] = datagram
	}
}

func (p prefix) Decode(b *transport.Batch) {
	kept := b.Packets[:0]
	for _, datagram := range b.Packets {
		if packet, ok := bytes.CutPrefix(datagram, []byte(p)); ok {
			kept = append(kept, packet)
		}
	}
	b.Packets = kept
}

// A prefix has no state, so all flows share it.
func (p prefix) newCodec(transport.Wire) (transport.Codec, error) { return p, nil }

func (p prefix) Candidate(address string) transport.Candidate {
	return transport.CodecCandidate("prefix", address, len(p), p.newCodec)
}

func (p prefix) Listen(address string) (transport.Listener, error) {
	return transport.ListenCodec(address, p.newCodec)
}

// A disguise of one's own, with its relay, wins a race against LWO, which is blocked.
func ExampleCodec() {
	const disguise = prefix("hello,")

	// Package wgstack stands for the two WireGuards; package wgbind shows how to make one.
	clientID := wgstack.NewIdentity(2)
	serverID := wgstack.NewIdentity(1)
	server, wireguard, err := wgstack.NewServer(serverID, clientID)
	if err != nil {
		panic(err)
	}
	defer server.Close()

	listener, err := disguise.Listen("127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	r := relay.New(transport.UDP(wireguard), relay.Options{ServerKey: serverID.Key})
	defer r.Close()
	go func() { _ = r.Serve(listener) }() // until Close

	blocked, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	defer blocked.Close()

	candidates := []transport.Candidate{
		lwo.V2(blocked.LocalAddr().String(), serverID.Key),
		disguise.Candidate(listener.Addr().String()),
	}
	mux, err := multiplexer.New(candidates, multiplexer.Options{ClientKey: clientID.Key})
	if err != nil {
		panic(err)
	}
	client, err := wgstack.NewClient(clientID, serverID, mux, mux.Status().MTU)
	if err != nil {
		panic(err)
	}
	defer client.Close()
	if err := client.Echo(context.Background(), serverID, 100_000); err != nil {
		panic(err)
	}

	status := mux.Status()
	fmt.Println(status.State, "through", status.Selected)
	fmt.Println("LWO was", status.Candidates[0].State)
	// Output:
	// connected through prefix
	// LWO was silent
}

// One call checks a transport against the rules of this package.
func TestPrefix(t *testing.T) {
	const disguise = prefix("hello,")
	transporttest.Run(t, transporttest.Subject{Listen: disguise.Listen, Candidate: disguise.Candidate})
}
