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

	"github.com/quic-go/qpack"
	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/quicvarint"

	"github.com/wgmux/wgmux/internal/carrier/web"
)

// From RFC 9114, RFC 9220 and RFC 9297.
const (
	frameData       = 0x00
	frameHeaders    = 0x01
	frameSettings   = 0x04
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

// settings are the features that a peer has enabled. Extended CONNECT is not
// among them: Mullvad's server takes it without saying so.
type settings struct{ datagrams bool }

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
		if id == settingDatagram && value == 1 {
			s.datagrams = true
		}
	}
	return s, nil
}

// startHTTP3 exchanges SETTINGS with a server.
func startHTTP3(ctx context.Context, conn *quicgo.Conn) error {
	streams := watchStreams(conn)
	control, err := conn.OpenUniStream()
	if err != nil {
		return err
	}
	if _, err := control.Write(appendFrame([]byte{streamControl}, frameSettings, []byte{settingDatagram, 1})); err != nil {
		return err
	}
	peer, err := streams.await(ctx)
	if err != nil {
		return err
	}
	if !peer.datagrams || !conn.ConnectionState().SupportsDatagrams.Remote {
		return errors.New("the server speaks HTTP/3, but without the datagrams that MASQUE needs")
	}
	return nil
}

// A response is what matters of one's header.
type response struct {
	status   int
	location string
}

// request sends an extended CONNECT with these fields.
func request(ctx context.Context, conn *quicgo.Conn, fields []qpack.HeaderField) (*quicgo.Stream, response, error) {
	var block bytes.Buffer
	encoder := qpack.NewEncoder(&block)
	for _, field := range fields {
		_ = encoder.WriteField(field) // a buffer takes anything
	}
	stream, err := conn.OpenStreamSync(ctx)
	if err != nil {
		return nil, response{}, err
	}
	if _, err := stream.Write(appendFrame(nil, frameHeaders, block.Bytes())); err != nil {
		return nil, response{}, err
	}
	answer, err := readResponse(quicvarint.NewReader(stream))
	return stream, answer, err
}

// readResponse returns the final one.
func readResponse(r quicvarint.Reader) (answer response, err error) {
	for answer.status < 200 {
		kind, block, err := readFrame(r)
		switch {
		case err != nil:
			return answer, err
		case kind == frameData:
			return answer, errors.New("the response has no header")
		case kind != frameHeaders:
			continue
		}
		// Pseudo-headers come first, and a response has only this one.
		next := qpack.NewDecoder().Decode(block)
		field, err := next()
		answer.status, _ = strconv.Atoi(field.Value)
		valid := field.Name == ":status" && answer.status >= 100 && answer.status <= 599
		if err != nil || !valid {
			return answer, errors.New("the response has no status")
		}
		for ; err == nil; field, err = next() {
			if field.Name == "location" {
				answer.location = field.Value
			}
		}
	}
	return answer, nil
}
