package quic

// Once package http3 has read a peer's SETTINGS, it takes every datagram and
// keeps only 32 for each request, so it loses the tail of any larger burst.
// Both ends therefore read SETTINGS here. A client of package http3 sends no
// CONNECT-UDP before it has, so the client's one request is made here too.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/quic-go/qpack"
	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/quic-go/quicvarint"

	"github.com/wgmux/wgmux/internal/carrier/web"
)

// From RFC 9114, RFC 9220 and RFC 9297.
const (
	streamControl   = 0x00
	frameData       = 0x00
	frameHeaders    = 0x01
	frameSettings   = 0x04
	settingConnect  = 0x08
	settingDatagram = 0x33
)

func appendFrame(b []byte, kind uint64, payload []byte) []byte {
	b = quicvarint.Append(b, kind)
	b = quicvarint.Append(b, uint64(len(payload)))
	return append(b, payload...)
}

func readFrame(r quicvarint.Reader) (kind uint64, payload []byte, err error) {
	if kind, err = quicvarint.Read(r); err != nil {
		return 0, nil, err
	}
	size, err := quicvarint.Read(r)
	if err != nil {
		return 0, nil, err
	}
	if size > web.MaxHeaderBytes {
		return 0, nil, fmt.Errorf("an HTTP/3 frame of %d bytes is too large", size)
	}
	payload = make([]byte, size)
	_, err = io.ReadFull(r, payload)
	return kind, payload, err
}

// settings are the features that a peer has enabled.
type settings struct{ connect, datagrams bool }

func readSettings(r quicvarint.Reader) (s settings, err error) {
	kind, payload, err := readFrame(r)
	if err != nil {
		return s, err
	}
	if kind != frameSettings {
		return s, errors.New("the control stream does not start with SETTINGS")
	}
	for pairs := bytes.NewReader(payload); pairs.Len() > 0; {
		id, _ := quicvarint.Read(pairs)
		value, err := quicvarint.Read(pairs)
		if err != nil {
			return s, errors.New("SETTINGS is cut short")
		}
		switch {
		case id == settingConnect && value == 1:
			s.connect = true
		case id == settingDatagram && value == 1:
			s.datagrams = true
		}
	}
	return s, nil
}

// watchSettings reads a peer's unidirectional streams while conn lasts. The
// function that it returns waits for the peer's settings.
func watchSettings(conn *quicgo.Conn) func(context.Context) (settings, error) {
	var peer settings
	var once sync.Once
	known := make(chan struct{})
	read := func(r quicvarint.Reader) {
		if kind, err := quicvarint.Read(r); err == nil && kind == streamControl {
			s, err := readSettings(r)
			if err != nil {
				_ = conn.CloseWithError(quicgo.ApplicationErrorCode(http3.ErrCodeMissingSettings), "")
				return
			}
			once.Do(func() {
				peer = s
				close(known)
			})
		}
		_, _ = io.Copy(io.Discard, r) // with no QPACK table and no push, nothing else matters
	}
	go func() {
		for {
			stream, err := conn.AcceptUniStream(context.Background())
			if err != nil {
				return
			}
			go read(quicvarint.NewReader(stream))
		}
	}()
	return func(ctx context.Context) (settings, error) {
		select {
		case <-known:
			return peer, nil
		case <-conn.Context().Done():
			return settings{}, context.Cause(conn.Context())
		case <-ctx.Done():
			return settings{}, ctx.Err()
		}
	}
}

// request starts HTTP/3 on conn, and sends an extended CONNECT with these fields.
func request(ctx context.Context, conn *quicgo.Conn, fields []qpack.HeaderField) (*quicgo.Stream, error) {
	peerSettings := watchSettings(conn)
	control, err := conn.OpenUniStream()
	if err != nil {
		return nil, err
	}
	if _, err := control.Write(appendFrame([]byte{streamControl}, frameSettings, []byte{settingDatagram, 1})); err != nil {
		return nil, err
	}
	peer, err := peerSettings(ctx)
	if err != nil {
		return nil, err
	}
	if !peer.connect || !peer.datagrams || !conn.ConnectionState().SupportsDatagrams.Remote {
		return nil, errors.New("the server speaks HTTP/3, but without the datagrams and extended CONNECT that MASQUE needs")
	}
	var block bytes.Buffer
	encoder := qpack.NewEncoder(&block)
	for _, field := range fields {
		_ = encoder.WriteField(field) // a buffer takes anything
	}
	stream, err := conn.OpenStreamSync(ctx)
	if err != nil {
		return nil, err
	}
	_, err = stream.Write(appendFrame(nil, frameHeaders, block.Bytes()))
	return stream, err
}

// readStatus returns the status code of the final response.
func readStatus(r quicvarint.Reader) (int, error) {
	for {
		kind, block, err := readFrame(r)
		switch {
		case err != nil:
			return 0, err
		case kind == frameData:
			return 0, errors.New("the response has no header")
		case kind != frameHeaders:
			continue
		}
		// Pseudo-headers come first, and a response has only this one.
		field, err := qpack.NewDecoder().Decode(block)()
		status, _ := strconv.Atoi(field.Value)
		valid := field.Name == ":status" && status >= 100 && status <= 599
		if err != nil || !valid {
			return 0, errors.New("the response has no status")
		}
		if status >= 200 {
			return status, nil
		}
	}
}
