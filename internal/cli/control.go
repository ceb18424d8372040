package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/wgmux/wgmux/internal/config/usage"
)

const controlHelp = "the Unix socket at which status and doctor ask (`PATH`; default: /run/wgmux/control.sock for root)"

const statusTimeout = 5 * time.Second

func defaultControl() string {
	dir := "/run"
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		cache, _ := os.UserCacheDir() // else the working folder
		dir = cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), cache)
	}
	return filepath.Join(dir, "wgmux", "control.sock")
}

// publish opens the control socket, and the metrics if they are wanted. A
// relay has no doctor.
func (c *commonFlags) publish(log *slog.Logger, status func() report, doctor http.HandlerFunc) (stop func(), err error) {
	stopMetrics := func() {}
	if c.metrics != "" {
		if stopMetrics, err = serveMetrics(c.metrics, log, status); err != nil {
			return nil, err
		}
	}
	routes := statusRoutes(status)
	if doctor != nil {
		routes.Handle("POST /doctor", doctor)
	}
	stopControl, err := serveControl(c.control, log, routes)
	if err != nil {
		stopMetrics()
		return nil, err
	}
	return func() {
		stopControl()
		stopMetrics()
	}, nil
}

func statusRoutes(status func() report) *http.ServeMux {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(status()) // the asker sees a failure
	})
	return routes
}

// serveControl answers on the control socket until stop is called. The default
// socket is a convenience, so failing to get it only warns.
func serveControl(path string, log *slog.Logger, routes http.Handler) (stop func(), err error) {
	listener, err := listenControl(cmp.Or(path, defaultControl()))
	if err != nil && path == "" {
		log.Warn(`"wgmux status" will not reach this process; give it a --control PATH`, "error", err)
		return func() {}, nil
	}
	if err != nil {
		return nil, usage.Failed("control", "%w; choose another path", err)
	}
	server := &http.Server{Handler: routes, ReadHeaderTimeout: statusTimeout, IdleTimeout: statusTimeout}
	go func() { _ = server.Serve(listener) }()
	return func() {
		server.Close()
		listener.Close() // which removes the socket, even if Serve has not begun
	}, nil
}

func listenControl(path string) (net.Listener, error) {
	if strings.HasPrefix(path, "@") {
		return nil, errors.New("a name that starts with @ is an abstract socket, which every user could reach")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		switch other, err := net.Dial("unix", path); {
		case err == nil:
			other.Close()
			return nil, fmt.Errorf("another process answers at %s", path)
		case errors.Is(err, fs.ErrPermission):
			return nil, fmt.Errorf("%s belongs to another user", path)
		}
		os.Remove(path) // left by a crash
	}
	listener, err := (&net.ListenConfig{Control: bornPrivate}).Listen(context.Background(), "unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}
