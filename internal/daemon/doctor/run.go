package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

// Settings say which client to examine.
type Settings struct {
	Control   string // its socket; empty for the default
	WireGuard string // the interface or config file with its private key
	Interface string
	Rank      bool
	// HasURLs and LinkPaths say where candidates come from if no client runs.
	HasURLs   bool
	LinkPaths []string
	// Alone examines those. It calls starting once they have proved usable.
	Alone func(ctx context.Context, starting func()) (Report, error)
	// Note shows the user a remark.
	Note func(string)
}

// A Request is the part of Settings that the examined client needs.
type Request struct {
	WireGuard string
	Rank      bool
}

// Run has a running client examine itself, or else calls Alone.
func Run(ctx context.Context, s Settings) (Report, error) {
	path := admin.SocketPath(s.Control)
	status, err := admin.AskStatus(ctx, path)
	nobody := errors.Is(err, admin.ErrNobody)
	if err != nil && !nobody {
		return Report{}, err
	}
	noClient := nobody || status.Relay != nil || s.isAnother(status.Interface)
	switch {
	case noClient && s.hasCandidates():
		return s.Alone(ctx, func() { s.announce("from here, without a running client") })
	case nobody:
		return Report{}, usage.Errorf("no client runs at %s; name its socket with --control, or give a WGCONF that has a stored link, or a client's flags", path)
	case status.Relay != nil:
		return Report{}, usage.Errorf(`a relay runs at %s; run "wgmux doctor" on the client, and "wgmux status" here`, path)
	case noClient:
		return Report{}, usage.Errorf("the client at %s is that of %s, and there is no link in %s; name the right socket with --control",
			path, status.Interface, strings.Join(s.LinkPaths, " or "))
	}
	s.announce(fmt.Sprintf("of %s, which runs at %s", cmp.Or(status.Interface, "the client"), path))
	if s.HasURLs {
		s.Note("To test the URLs given here instead, name a --control at which no client runs.")
	}
	query := url.Values{"wireguard": {absolute(s.WireGuard)}}
	if s.Rank {
		query.Set("rank", "1")
	}
	return admin.Ask[Report](ctx, path, http.MethodPost, "/doctor?"+query.Encode())
}

// hasCandidates counts a link that cannot be read, so that the reason is shown.
func (s Settings) hasCandidates() bool {
	return s.HasURLs || isAmnezia(s.WireGuard) || slices.ContainsFunc(s.LinkPaths, func(path string) bool {
		_, err := os.Stat(path)
		return !errors.Is(err, fs.ErrNotExist)
	})
}

// isAmnezia reports whether a config is AmneziaWG's, and so its own link.
func isAmnezia(nameOrPath string) bool {
	file, err := wgconf.Open(nameOrPath)
	return err == nil && len(file.Amnezia()) > 0
}

// isAnother reports whether the default socket is taken by another tunnel than the one named.
func (s Settings) isAnother(running string) bool {
	if s.Control != "" || s.WireGuard == "" || running == "" {
		return false
	}
	return running != cmp.Or(s.Interface, wgconf.NameOf(s.WireGuard))
}

func (s Settings) announce(how string) {
	s.Note(fmt.Sprintf("Testing the candidates %s. A blocked one takes about 10 s at most.", how))
}

// absolute prepares a file's name for a process with another working folder.
func absolute(nameOrPath string) string {
	if info, err := os.Stat(nameOrPath); err == nil && !info.IsDir() {
		if path, err := filepath.Abs(nameOrPath); err == nil {
			return path
		}
	}
	return nameOrPath
}

// Handler answers [Run] in a running client. The private key never crosses the
// socket: a request can only say where it is.
func Handler(examine func(context.Context, Request) (Report, error)) http.Handler {
	var one sync.Mutex // two would spoil each other's handshakes
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !one.TryLock() {
			http.Error(w, "another doctor is at work; wait for it", http.StatusConflict)
			return
		}
		defer one.Unlock()
		query := r.URL.Query()
		report, err := examine(r.Context(), Request{WireGuard: query.Get("wireguard"), Rank: query.Has("rank")})
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(report) // the asker sees a failure
	})
}
