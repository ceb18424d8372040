package server

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// WireGuard announces no change of peers, so they are polled: well within the
// 5 s after which a new client tries its handshake again.
const peerInterval = 2 * time.Second

// watchPeers sends the peers' keys of a live interface whenever they change,
// until stop is called. A file is left for SIGHUP, as it may be half edited.
func watchPeers(name string) (changes <-chan []transport.Key, stop func()) {
	found := make(chan []transport.Key)
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		var last []transport.Key
		for pause := peerInterval; name != ""; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			start := time.Now()
			keys, live := livePeers(name)
			// Thousands of peers take a while to list. But one stall must not end the watch for long.
			pause = min(max(peerInterval, 50*time.Since(start)), time.Minute)
			if !live || (last != nil && slices.Equal(keys, last)) {
				continue
			}
			select {
			case <-ctx.Done():
			case found <- keys:
				last = keys
			}
		}
	}()
	return found, stop
}

// livePeers reports false while the interface is down or being set up.
func livePeers(name string) (keys []transport.Key, live bool) {
	if _, err := net.InterfaceByName(name); err != nil {
		return nil, false
	}
	wg, err := wgconf.Load(name)
	if err != nil || wg.Path != "" {
		return nil, false
	}
	return peerKeys(wg), true
}

// peerKeys sorts them, since wireguard-go lists its peers in any order.
func peerKeys(wg *wgconf.Config) []transport.Key {
	keys := make([]transport.Key, len(wg.Peers))
	for i, peer := range wg.Peers {
		keys[i] = peer.PublicKey
	}
	slices.SortFunc(keys, func(a, b transport.Key) int { return slices.Compare(a[:], b[:]) })
	return keys
}
