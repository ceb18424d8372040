package admin

import (
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
)

// Paths names the listener behind each endpoint that a relay's WireGuard shows.
type Paths map[netip.AddrPort]string

// AskPeers has the relay at a control socket read WireGuard's peers now, instead
// of within seconds, and returns their paths.
func AskPeers(ctx context.Context, path string) (Paths, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return Ask[Paths](ctx, path, http.MethodPost, "/peers")
}

func (s Settings) servePeers(w http.ResponseWriter, r *http.Request) {
	_ = json.NewEncoder(w).Encode(s.Peers(r.Context())) // the asker sees a failure
}
