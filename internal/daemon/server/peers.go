package server

import (
	"context"
	"net"
	"os"
	"slices"
	"sort"
	"time"

	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// WireGuard announces no change of peers, so they are polled: well within the
// 5 s after which a new client tries its handshake again.
const peerInterval = 2 * time.Second

// watchPeers sends the peers' keys of an interface or a file whenever they change,
// until stop is called. Anything sent on now makes it look at once.
func watchPeers(name string, now <-chan struct{}) (changes <-chan []transport.Key, stop func()) {
	found := make(chan []transport.Key)
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		var last []transport.Key
		for pause := peerInterval; ; {
			var due <-chan time.Time
			if name != "" {
				due = time.After(pause)
			}
			select {
			case <-ctx.Done():
				return
			case <-due:
			case <-now:
			}
			start := time.Now()
			keys, ok := readPeers(name)
			// Thousands of peers take a while to list. But one stall must not end the watch for long.
			pause = min(max(peerInterval, 50*time.Since(start)), time.Minute)
			if !ok || (last != nil && slices.Equal(keys, last)) {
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

// readPeers reports false while an interface is down or being set up, and for a
// file that is half edited, or a pipe.
func readPeers(name string) (keys []transport.Key, ok bool) {
	link, _ := net.InterfaceByName(name)
	info, _ := os.Stat(name)
	isFile := info != nil && info.Mode().IsRegular()
	if link == nil && !isFile {
		return nil, false
	}
	wg, err := wgconf.Load(name)
	if err != nil || (wg.Path != "" && !isFile) {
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
	sort.Slice(keys, func(i, j int) bool { return slices.Compare(keys[i][:], keys[j][:]) < 0 })
	return keys
}

// askPeers serves [admin.AskPeers].
func (s *server) askPeers(ctx context.Context) admin.Paths {
	select {
	case s.lookAtPeers <- struct{}{}:
	case <-ctx.Done():
	}
	names := map[transport.Listener]string{}
	for _, l := range s.shown.Load().listeners {
		names[l.Listener] = l.Name
	}
	paths := admin.Paths{}
	for endpoint, listener := range s.relay.Paths() {
		paths[endpoint] = names[listener]
	}
	return paths
}
