package quic

import (
	"context"
	"errors"
	"net"
	"sync"

	quicgo "github.com/quic-go/quic-go"

	"github.com/wgmux/wgmux/internal/carrier/fair"
)

// Limits on unfinished handshakes, which quic-go ends within 10 s and cannot
// evict. Past the first, a client must prove its address with a Retry, so
// forged addresses cannot reach the second.
const (
	retryAbove    = 64
	maxHandshakes = 1024
)

// handshakes are a listener's unfinished ones. A source may begin another
// while it has fewer than there is room left for. So one source gets half of
// the room at most, two get a third each, and some is left for the next.
type handshakes struct {
	mu      sync.Mutex
	running fair.Queue[*quicgo.ClientInfo]
}

// handshakeKey finds, in a connection's context, the func that ends its count.
type handshakeKey struct{}

func (h *handshakes) begin(ctx context.Context, client *quicgo.ClientInfo) (context.Context, error) {
	source := fair.FromRemote(client.RemoteAddr)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running.Load(0, source) >= maxHandshakes-h.running.Len() {
		return nil, errors.New("too many handshakes")
	}
	h.running.Add(client, 0, source)
	end := func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.running.Remove(client)
	}
	context.AfterFunc(ctx, end)
	return context.WithValue(ctx, handshakeKey{}, end), nil
}

// finish ends the count of a connection that has been accepted.
func (h *handshakes) finish(conn *quicgo.Conn) { conn.Context().Value(handshakeKey{}).(func())() }

func (h *handshakes) needRetry(net.Addr) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.running.Len() >= retryAbove
}
