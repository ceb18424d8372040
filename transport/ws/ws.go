// Package ws carries WireGuard in a WebSocket, normally inside TLS. It works
// through a reverse proxy, and shows a web site to anyone who lacks the path
// or the token.
//
// Each binary message holds a batch of packets, each after its length as a
// 16-bit big-endian integer. A client's hello and request imitate a browser's.
package ws

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/coder/websocket"
)

func parsePath(path string) (string, error) {
	if path == "" {
		return "/", nil
	}
	if !strings.HasPrefix(path, "/") {
		return "", errors.New("the path must start with a slash") // and may be a secret
	}
	return path, nil
}

// messages makes a byte stream of a WebSocket. Unlike websocket.NetConn, it
// sets up no cancellation for each call, and does not wait for the peer to close.
type messages struct {
	conn    *websocket.Conn
	filler  *recordFiller // under conn
	current io.Reader
}

func newMessages(conn *websocket.Conn, filler *recordFiller) *messages {
	conn.SetReadLimit(-1) // a message is never held whole
	return &messages{conn: conn, filler: filler}
}

func (m *messages) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if m.current == nil {
			_, m.current, err = m.conn.Reader(context.Background())
		} else if n, err = m.current.Read(p); errors.Is(err, io.EOF) {
			m.current = nil
			err = nil
		}
	}
	if websocket.CloseStatus(err) != -1 {
		return 0, io.EOF
	}
	if err != nil {
		return 0, err // bytes that come with an error are still masked
	}
	return n, nil
}

func (m *messages) Write(p []byte) (int, error) {
	err := m.filler.fill(func() error { return m.conn.Write(context.Background(), websocket.MessageBinary, p) })
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (m *messages) Close() error { return m.conn.CloseNow() }
