package quic

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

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
	stop     func()
}

// watchStreams reads a peer's unidirectional streams while conn lasts, or until stop.
func watchStreams(conn *quicgo.Conn) *peerStreams {
	p := &peerStreams{conn: conn, known: make(chan struct{})}
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	go func() {
		for {
			stream, err := conn.AcceptUniStream(ctx)
			if err != nil {
				return
			}
			go p.read(ctx, stream)
		}
	}()
	return p
}

// await waits for the peer's settings.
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

func (p *peerStreams) read(ctx context.Context, stream *quicgo.ReceiveStream) {
	defer context.AfterFunc(ctx, func() { _ = stream.SetReadDeadline(time.Now()) })()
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
		p.readControl(ctx, r)
	default:
		skip(r) // there is no QPACK table
	}
}

func (p *peerStreams) readControl(ctx context.Context, r quicvarint.Reader) {
	s, err := readSettings(r)
	_, reset := errors.AsType[*quicgo.StreamError](err)
	if err != nil && !reset && !errors.Is(err, io.EOF) {
		p.abort(http3.ErrCodeMissingSettings, "")
		return
	}
	if err == nil {
		p.settings = s
		close(p.known)
		skip(r) // with no push, nothing else matters
	}
	if ctx.Err() == nil {
		p.abort(http3.ErrCodeClosedCriticalStream, "")
	}
}

func (p *peerStreams) abort(code http3.ErrCode, reason string) {
	_ = p.conn.CloseWithError(quicgo.ApplicationErrorCode(code), reason) // it may have ended already
}

// skip reads r to its end. The buffer is small, since it waits as long as the
// connection lasts.
func skip(r io.Reader) {
	buffer := make([]byte, 128)
	for {
		if _, err := r.Read(buffer); err != nil {
			return
		}
	}
}
