package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
)

// ErrNobody says that no process has the control socket.
var ErrNobody = errors.New("no wgmux answers")

// AskStatus asks the control socket at path for its report.
func AskStatus(ctx context.Context, path string) (Report, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return Ask[Report](ctx, path, http.MethodGet, "/status")
}

// Ask makes one request of the control socket at path.
func Ask[Answer any](ctx context.Context, path, method, target string) (answer Answer, err error) {
	conn, err := dialControl(ctx, path)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return answer, fmt.Errorf("%s belongs to another user; ask as that user", path)
	case err != nil:
		return answer, fmt.Errorf("%w at %s; start one, or name its socket with --control", ErrNobody, path)
	}
	defer conn.Close()
	request, err := http.NewRequestWithContext(ctx, method, "http://wgmux"+target, nil)
	if err != nil {
		return answer, err
	}
	once := http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	response, err := once.RoundTrip(request)
	if err != nil {
		return answer, fmt.Errorf("asking at %s: %w", path, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return answer, fmt.Errorf("asking at %s: %s", path, bytes.TrimSpace(reason))
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("reading the answer from %s: %w", path, err)
	}
	return answer, nil
}
