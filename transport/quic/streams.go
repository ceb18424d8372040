package quic

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/quic-go/quicvarint"
)

// The kinds of unidirectional stream, from RFC 9114 and RFC 9204.
const (
	streamControl = iota
	streamPush
	streamEncoder
	streamDecoder
	streamKinds
)

// peerStreams are a peer's unidirectional streams. A breach of their rules gets
// the answer that package http3 gives, or a prober could tell the two apart.
type peerStreams struct {
	conn     *quicgo.Conn
	seen     [streamKinds]atomic.Bool
	known    chan struct{} // closed once settings is set
	settings settings
}

// watchSettings reads a peer's unidirectional streams while conn lasts. The
// function that it returns waits for the peer's settings.
func watchSettings(conn *quicgo.Conn) func(context.Context) (settings, error) {
	p := &peerStreams{conn: conn, known: make(chan struct{})}
	go func() {
		for {
			stream, err := conn.AcceptUniStream(context.Background())
			if err != nil {
				return
			}
			go p.read(stream)
		}
	}()
	return p.await
}

func (p *peerStreams) await(ctx context.Context) (settings, error) {
	select {
	case <-p.known:
		return p.settings, nil
	case <-p.conn.Context().Done():
		return settings{}, context.Cause(p.conn.Context())
	case <-ctx.Done():
		return settings{}, ctx.Err()
	}
}

func (p *peerStreams) read(stream *quicgo.ReceiveStream) {
	r := quicvarint.NewReader(stream)
	kind, err := quicvarint.Read(r)
	switch {
	case err != nil:
	case kind >= streamKinds:
		stream.CancelRead(quicgo.StreamErrorCode(http3.ErrCodeStreamCreationError))
	case kind == streamPush:
		p.abort(http3.ErrCodeStreamCreationError, "")
	case p.seen[kind].Swap(true):
		name := map[uint64]string{streamControl: "control", streamEncoder: "QPACK encoder", streamDecoder: "QPACK decoder"}[kind]
		p.abort(http3.ErrCodeStreamCreationError, "duplicate "+name+" stream")
	case kind == streamControl:
		p.readControl(r)
	default:
		_, _ = io.Copy(io.Discard, r) // there is no QPACK table
	}
}

func (p *peerStreams) readControl(r quicvarint.Reader) {
	s, err := readSettings(r)
	_, reset := errors.AsType[*quicgo.StreamError](err)
	if err != nil && !reset && !errors.Is(err, io.EOF) {
		p.abort(http3.ErrCodeMissingSettings, "")
		return
	}
	if err == nil {
		p.settings = s
		close(p.known)
		_, _ = io.Copy(io.Discard, r) // with no push, nothing else matters
	}
	p.abort(http3.ErrCodeClosedCriticalStream, "")
}

func (p *peerStreams) abort(code http3.ErrCode, reason string) {
	_ = p.conn.CloseWithError(quicgo.ApplicationErrorCode(code), reason) // it may have ended already
}
