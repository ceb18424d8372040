package relay

import (
	"github.com/wgmux/wgmux/internal/wire"
	"github.com/wgmux/wgmux/transport"
)

// A keyring finds out which client a packet from WireGuard is for, as LWO
// version 1 must know. A handshake tells by its mac1, and later data by the
// index that the handshake set up, on whichever flow.
type keyring struct {
	entries map[transport.Key]*keyEntry
	byIndex map[uint32]transport.Key
}

type keyEntry struct {
	mac     wire.MAC1
	indices wire.Indices
}

func newKeyring(keys []transport.Key) keyring {
	k := keyring{map[transport.Key]*keyEntry{}, map[uint32]transport.Key{}}
	for _, key := range keys {
		k.entries[key] = &keyEntry{mac: wire.NewMAC1(key)}
	}
	return k
}

// sole returns the only key, or zero.
func (k keyring) sole() transport.Key {
	if len(k.entries) == 1 {
		for key := range k.entries {
			return key
		}
	}
	return transport.Key{}
}

// identify returns the key that p is for, or zero. Trying likely first spares
// a rekey the search through all keys.
func (k keyring) identify(kind wire.Kind, p []byte, likely transport.Key) transport.Key {
	if kind != wire.Initiation && kind != wire.Response {
		return k.byIndex[wire.Receiver(p)]
	}
	key := likely
	if entry := k.entries[key]; entry == nil || !entry.mac.Valid(p) {
		key = k.search(p)
	}
	if kind == wire.Response {
		k.remember(key, wire.Receiver(p))
	}
	return key
}

func (k keyring) search(handshake []byte) transport.Key {
	for key, entry := range k.entries {
		if entry.mac.Valid(handshake) {
			return key
		}
	}
	return transport.Key{}
}

// remember notes a client's receiver index, if the key is one of ours.
func (k keyring) remember(key transport.Key, index uint32) {
	entry := k.entries[key]
	if entry == nil {
		return
	}
	if old, evicted := entry.indices.Add(index); evicted && k.byIndex[old] == key {
		delete(k.byIndex, old)
	}
	k.byIndex[index] = key
}
