package tlsconf

import (
	"context"
	"sync"
	"time"

	"github.com/wgmux/wgmux/transport"
)

// longestTurn keeps slow handshakes to three a second, where a filter is known
// to block at the fourth.
const longestTurn = 400 * time.Millisecond

// Turn waits for the dialer's turn at a handshake. The turn ends when done is
// called, or after a short time: a filter may stall the handshake, and that
// must not hold up other dials.
func Turn(ctx context.Context, d transport.Dialer, serverName string) (done func(), err error) {
	end, err := d.Turn(ctx, serverName)
	if err != nil {
		return nil, err
	}
	end = sync.OnceFunc(end)
	limit := time.AfterFunc(longestTurn, end)
	return func() {
		limit.Stop()
		end()
	}, nil
}
