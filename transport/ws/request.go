package ws

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"

	"github.com/wgmux/wgmux/internal/carrier/web"
)

// A requester sends the one request of a connection with a browser's headers,
// spelt and ordered as that browser does. Package net/http would sort them.
type requester struct {
	conn    net.Conn
	browser web.Browser
	origin  string // empty for none
}

type field struct{ name, value string }

// fields has Authorization where each browser puts that of a password. Safari
// borrows Chrome's, for want of a capture.
func (q requester) fields(r *http.Request) []field {
	var (
		host          = field{"Host", r.Host}
		agent         = field{"User-Agent", q.browser.UserAgent()}
		origin        = field{"Origin", q.origin}
		encoding      = field{"Accept-Encoding", web.AcceptEncoding}
		language      = field{"Accept-Language", web.AcceptLanguage}
		connection    = field{"Connection", "Upgrade"}
		upgrade       = field{"Upgrade", "websocket"}
		pragma        = field{"Pragma", "no-cache"}
		cache         = field{"Cache-Control", "no-cache"}
		version       = field{"Sec-WebSocket-Version", "13"}
		key           = field{"Sec-WebSocket-Key", r.Header.Get("Sec-WebSocket-Key")}
		authorization = field{"Authorization", r.Header.Get("Authorization")}
	)
	if q.browser == web.Firefox {
		return []field{
			host, agent, {"Accept", "*/*"}, language, encoding, version, origin,
			{"Sec-WebSocket-Extensions", "permessage-deflate"}, key, authorization, connection,
			{"Sec-Fetch-Dest", "empty"}, {"Sec-Fetch-Mode", "websocket"}, {"Sec-Fetch-Site", "same-origin"},
			pragma, cache, upgrade,
		}
	}
	return []field{
		host, connection, pragma, cache, authorization, agent, upgrade, origin, version, encoding, language, key,
		{"Sec-WebSocket-Extensions", "permessage-deflate; client_max_window_bits"},
	}
}

func (q requester) RoundTrip(r *http.Request) (*http.Response, error) {
	stop := context.AfterFunc(r.Context(), func() { q.conn.Close() })
	response, err := q.exchange(r)
	if !stop() {
		return nil, r.Context().Err()
	}
	return response, err
}

func (q requester) exchange(r *http.Request) (*http.Response, error) {
	var text bytes.Buffer
	fmt.Fprintf(&text, "GET %s HTTP/1.1\r\n", r.URL.RequestURI())
	for _, f := range q.fields(r) {
		if f.value != "" {
			fmt.Fprintf(&text, "%s: %s\r\n", f.name, f.value)
		}
	}
	text.WriteString("\r\n")
	if _, err := q.conn.Write(text.Bytes()); err != nil {
		return nil, err
	}
	limited := &io.LimitedReader{R: q.conn, N: web.MaxHeaderBytes}
	reader := bufio.NewReader(limited)
	for {
		response, err := http.ReadResponse(reader, r)
		switch {
		case err != nil && limited.N == 0:
			return nil, fmt.Errorf("the server's headers exceed %d bytes", web.MaxHeaderBytes)
		case err != nil:
			return nil, err
		case response.StatusCode == http.StatusSwitchingProtocols:
			limited.N = math.MaxInt64
			response.Body = upgraded{reader, q.conn}
			return response, nil
		case response.StatusCode >= http.StatusOK: // the rest are interim, such as a CDN's early hints
			response.Body = http.NoBody
			return response, nil
		}
	}
}

// upgraded is a connection, with what was read past the response.
type upgraded struct {
	io.Reader
	io.WriteCloser
}
