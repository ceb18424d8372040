// Package admin lets others ask a running client or relay what it is doing: over
// the control socket, and as Prometheus metrics.
package admin

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
)

// Settings say where to answer, and with what.
type Settings struct {
	Control string // the socket's path; empty for the default
	Metrics string // a TCP address; empty for none
	Status  func() Report
	// Doctor and Login are nil for a relay.
	Doctor, Login http.Handler
	Peers         func(context.Context) Paths // nil for a client
	DroppedLines  func() uint64               // may be nil
	Logger        *slog.Logger
}

// Start answers until stop is called. It returns once the sockets are open, so
// that a command fails on a taken one before it changes anything.
func Start(s Settings) (stop func(), err error) {
	stopMetrics := func() {}
	if s.Metrics != "" {
		if stopMetrics, err = serveMetrics(s.Metrics, s.Logger, s.Status); err != nil {
			return nil, err
		}
	}
	stopControl, err := serveControl(s.Control, s.Logger, s.routes())
	if err != nil {
		stopMetrics()
		return nil, err
	}
	return func() {
		stopControl()
		stopMetrics()
	}, nil
}

func (s Settings) routes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		report := s.Status()
		if s.DroppedLines != nil {
			report.DroppedLines = s.DroppedLines()
		}
		_ = json.NewEncoder(w).Encode(report) // the asker sees a failure
	})
	if s.Doctor != nil {
		routes.Handle("POST /doctor", s.Doctor)
	}
	if s.Login != nil {
		routes.Handle("POST /portal", s.Login)
	}
	if s.Peers != nil {
		routes.HandleFunc("POST /peers", s.servePeers)
	}
	return routes
}
