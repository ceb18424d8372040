package tunnel

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/internal/host/portal"
)

// MaxLogin is the longest that a [Login] may last.
const MaxLogin = 5 * time.Minute

const (
	// portalDelay is how long there has been no path when a portal is first looked for.
	portalDelay    = 4 * time.Second
	maxPortalPause = 10 * time.Minute
	loginPoll      = 250 * time.Millisecond
)

// A Login is a way to a captive portal.
type Login struct {
	Proxy string `json:"proxy"`          // an HTTP proxy's "host:port"
	Page  string `json:"page,omitempty"` // empty if no portal was found
}

// OpenLogin asks the client at a control socket, which may be empty for the default.
func OpenLogin(ctx context.Context, control string, limit time.Duration) (Login, error) {
	return admin.Ask[Login](ctx, admin.SocketPath(control), http.MethodPost, "/portal?for="+limit.String())
}

// loginHandler answers [OpenLogin]. A new login ends the one before.
func (in *instance) loginHandler(ctx context.Context) http.Handler {
	var mu sync.Mutex
	endLast := func() {}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		limit, err := time.ParseDuration(r.URL.Query().Get("for"))
		if err != nil || limit > MaxLogin {
			http.Error(w, "want a time of up to "+MaxLogin.String(), http.StatusBadRequest)
			return
		}
		if !in.host.opened.Load() || in.host.connected() {
			http.Error(w, "the tunnel is connected, or still starting, so there is nothing to log in to", http.StatusConflict)
			return
		}
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		page, _ := in.findPortal(r.Context())
		mu.Lock()
		defer mu.Unlock()
		endLast()
		login, end := context.WithTimeout(ctx, limit)
		endLast = end
		go in.serveLogin(login, listener)
		_ = json.NewEncoder(w).Encode(Login{Proxy: listener.Addr().String(), Page: page}) // the asker sees a failure
	})
}

func (in *instance) serveLogin(ctx context.Context, listener net.Listener) {
	subject := "login " + listener.Addr().String()
	in.host.notice(subject, "the proxy at "+listener.Addr().String()+" leads outside the tunnel, for a login to a captive portal")
	defer in.host.notice(subject)
	ctx, end := context.WithCancel(ctx)
	defer end()
	go portal.Serve(ctx, listener, in.host.dialOutside)
	for retried := time.Now(); !in.host.connected() && ctx.Err() == nil; {
		time.Sleep(loginPoll)
		if time.Since(retried) > portalDelay { // or a long backoff would outlast the login
			retried = time.Now()
			for _, p := range in.peers() {
				p.client.NetworkChanged()
			}
		}
	}
}

// findPortal asks for a page of the relay's own host, which the network has seen already.
func (in *instance) findPortal(ctx context.Context) (page string, found bool) {
	return portal.Detect(ctx, in.host.dialOutside, in.peers()[0].hosts()[0])
}

// watchForPortal looks during each outage, ever more rarely, until ctx ends.
func (in *instance) watchForPortal(ctx context.Context) {
	pause := portalDelay
	for due := time.Now().Add(pause); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(loginPoll):
		}
		if in.host.connected() {
			in.host.notice("portal")
			pause = portalDelay
			due = time.Now().Add(pause)
		}
		if time.Now().Before(due) {
			continue
		}
		if page, found := in.findPortal(ctx); found {
			in.host.notice("portal", "a captive portal, or a filter's notice, answers in place of the relay and points to "+page+`; "wgmux portal" lets a browser log in`)
		} else {
			in.host.notice("portal")
		}
		pause = min(4*pause, maxPortalPause)
		due = time.Now().Add(pause)
	}
}
