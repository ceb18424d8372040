package wasm_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"

	"aead.dev/minisign"

	"github.com/wgmux/wgmux/internal/testkit/wasmtest"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/wasm"
)

// A signed module carries a tunnel. Its source is in modules/reverse.
func Example() {
	path, publicKey := publish("github.com/wgmux/wgmux/wasm/modules/reverse")

	author, err := wasm.ParseTrustKey(publicKey)
	if err != nil {
		panic(err)
	}
	_, err = wasm.Load(path, wasm.Options{})
	fmt.Println("refused without the author's key:", err != nil)

	module, err := wasm.Load(path, wasm.Options{Trust: []wasm.TrustKey{author}, CacheDir: cacheDir})
	if err != nil {
		panic(err)
	}
	defer module.Close()

	// Package wgstack stands for the two WireGuards; package wgbind shows how to make one.
	clientID := wgstack.NewIdentity(2)
	serverID := wgstack.NewIdentity(1)
	server, wireguard, err := wgstack.NewServer(serverID, clientID)
	if err != nil {
		panic(err)
	}
	defer server.Close()

	listener, err := module.Listen("127.0.0.1:0", nil)
	if err != nil {
		panic(err)
	}
	r := relay.New(transport.UDP(wireguard), relay.Options{})
	defer r.Close()
	go func() { _ = r.Serve(listener) }() // until Close

	// A multiplexer could race this candidate like any other.
	candidate, err := module.Candidate(listener.Addr().String(), nil)
	if err != nil {
		panic(err)
	}
	t, err := candidate.Connect(context.Background(), nil)
	if err != nil {
		panic(err)
	}
	client, err := wgstack.NewClient(clientID, serverID, t, candidate.MTU(transport.DefaultPathMTU))
	if err != nil {
		panic(err)
	}
	defer client.Close()
	if err := client.Echo(context.Background(), serverID, 100_000); err != nil {
		panic(err)
	}
	fmt.Println("100 kB came back")
	// Output:
	// refused without the author's key: true
	// 100 kB came back
}

// publish does what a module's author does with "go build" and "minisign -S".
func publish(importPath string) (path, publicKey string) {
	path, err := wasmtest.Build(buildDir, importPath)
	if err != nil {
		panic(err)
	}
	code, err := os.ReadFile(path)
	if err != nil {
		panic(err)
	}
	public, private, err := minisign.GenerateKey(rand.Reader)
	if err != nil {
		panic(err)
	}
	if err := os.WriteFile(path+".minisig", minisign.Sign(private, code), 0o600); err != nil {
		panic(err)
	}
	return path, public.String()
}
