package ws

import (
	"bufio"
	"net"
	"net/http"
)

// leanBuffer holds a frame's header, or a whole ping.
const leanBuffer = 144

// A leanHijacker gives a WebSocket a [recordFiller] in place of the request's
// buffers, which it would keep for good: 80 MiB for ten thousand clients.
type leanHijacker struct {
	http.ResponseWriter
	filler *recordFiller
}

func (h leanHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	h.filler.Conn = conn
	reader := buffers.Reader
	if reader.Buffered() == 0 { // as it is when a client has waited for our answer
		reader = bufio.NewReaderSize(conn, leanBuffer)
	}
	return h.filler, bufio.NewReadWriter(reader, bufio.NewWriterSize(h.filler, leanBuffer)), nil
}
