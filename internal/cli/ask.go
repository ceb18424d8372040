package cli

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

var errNobody = errors.New("no wgmux answers")

func askStatus(ctx context.Context, path string) (report, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return ask[report](ctx, path, http.MethodGet, "/status")
}

// ask makes one request of the control socket at path.
func ask[Answer any](ctx context.Context, path, method, target string) (answer Answer, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return answer, fmt.Errorf("%s belongs to another user; ask as that user", path)
	case err != nil:
		return answer, fmt.Errorf("%w at %s; start one, or name its socket with --control", errNobody, path)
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
