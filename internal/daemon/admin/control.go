package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/host/pipe"
)

const statusTimeout = 5 * time.Second

// SocketPath returns path, or the control socket's default if that is empty.
func SocketPath(path string) string {
	if pipe.Used {
		return pipe.Name(path)
	}
	if path != "" {
		return path
	}
	return filepath.Join(socketFolder(), "wgmux", "control.sock")
}

// serveControl answers on the control socket until stop is called. The default
// socket is a convenience, so failing to get it only warns.
func serveControl(path string, log *slog.Logger, routes http.Handler) (stop func(), err error) {
	listener, err := listenControl(SocketPath(path))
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

func dialControl(ctx context.Context, path string) (net.Conn, error) {
	if pipe.Used {
		return pipe.Dial(ctx, path)
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}

func listenControl(path string) (net.Listener, error) {
	if pipe.Used {
		return pipe.Listen(path)
	}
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
