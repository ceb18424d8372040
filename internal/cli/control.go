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
	"time"
)

const controlHelp = "the Unix socket at which \"wgmux status\" asks (`PATH`; default: /run/wgmux/control.sock for root)"

func defaultControl() string {
	dir := "/run"
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		cache, _ := os.UserCacheDir() // else the working folder
		dir = cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), cache)
	}
	return filepath.Join(dir, "wgmux", "control.sock")
}

// serveStatus answers on the control socket until stop is called. The default
// socket is a convenience, so failing to get it only warns.
func serveStatus(path string, log *slog.Logger, status func() report) (stop func(), err error) {
	listener, err := listenControl(cmp.Or(path, defaultControl()))
	if err != nil && path == "" {
		log.Warn(`"wgmux status" will not reach this process; give it a --control PATH`, "error", err)
		return func() {}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("--control: %w; choose another path", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(status()) // the asker sees a failure
	})
	server := &http.Server{Handler: routes, ReadTimeout: 5 * time.Second, WriteTimeout: 5 * time.Second}
	go func() { _ = server.Serve(listener) }()
	return func() {
		server.Close()
		listener.Close() // which removes the socket, even if Serve has not begun
	}, nil
}

func listenControl(path string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if other, err := net.Dial("unix", path); err == nil {
			other.Close()
			return nil, fmt.Errorf("another process answers at %s", path)
		}
		os.Remove(path) // left by a crash
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

func askStatus(path string) (r report, err error) {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		},
	}}
	response, err := client.Get("http://wgmux/status")
	switch {
	case errors.Is(err, fs.ErrPermission):
		return r, fmt.Errorf("%s belongs to another user; ask as that user", path)
	case err != nil:
		return r, fmt.Errorf("no wgmux answers at %s; start one, or name its socket with --control", path)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&r); err != nil {
		return r, fmt.Errorf("reading the answer from %s: %w", path, err)
	}
	return r, nil
}
