//go:build !small

package hello

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"errors"
	"io"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// Extensions whose content is of one connection only.
const (
	serverNameID    = 0
	sessionTicketID = 35
	preSharedKeyID  = 41
	keyShareID      = 51
	echID           = 0xfe0d
)

// Inline returns a profile in a form that names no file. A capture loses its
// name, keys and tickets, and then takes some 500 characters.
func Inline(name string) (string, error) {
	if !IsFile(name) {
		return name, nil
	}
	c, err := loadCapture(name)
	if err != nil {
		return "", err
	}
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestCompression) // a buffer cannot fail
	_, _ = w.Write(scrub(c.record))
	w.Close()
	return inlinePrefix + base64.RawURLEncoding.EncodeToString(packed.Bytes()), nil
}

func unpack(text string) ([]byte, error) {
	packed, err := base64.RawURLEncoding.DecodeString(text)
	var record []byte
	if err == nil {
		record, err = io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), maxRecord))
	}
	if err != nil {
		return nil, errors.New("the captured hello in the URL is cut short or damaged")
	}
	return record, nil
}

// scrub returns a record that has been parsed once, with only its shape left.
func scrub(record []byte) []byte {
	record = slices.Clone(record)
	s := cryptobyte.String(record[recordHeader+1+3+2:]) // from the random on
	blank(&s, 32)
	var field, extensions cryptobyte.String
	s.ReadUint8LengthPrefixed(&field) // the session ID
	clear(field)
	s.ReadUint16LengthPrefixed(&field) // cipher suites
	s.ReadUint8LengthPrefixed(&field)  // compression
	s.ReadUint16LengthPrefixed(&extensions)
	var id uint16
	for extensions.ReadUint16(&id) && extensions.ReadUint16LengthPrefixed(&field) {
		scrubExtension(id, field)
	}
	return record
}

func scrubExtension(id uint16, s cryptobyte.String) {
	var list, item cryptobyte.String
	switch id {
	case serverNameID:
		s.Skip(2 + 1 + 2)
		copy(s, bytes.Repeat([]byte("a"), len(s)))
	case sessionTicketID:
		clear(s)
	case preSharedKeyID:
		s.ReadUint16LengthPrefixed(&list)
		for list.ReadUint16LengthPrefixed(&item) {
			clear(item)
			blank(&list, 4) // the ticket's age
		}
		s.ReadUint16LengthPrefixed(&list)
		for list.ReadUint8LengthPrefixed(&item) {
			clear(item)
		}
	case keyShareID:
		s.ReadUint16LengthPrefixed(&list)
		for list.Skip(2) && list.ReadUint16LengthPrefixed(&item) {
			clear(item)
		}
	case echID:
		s.Skip(1 + 2 + 2) // its type and suite
		blank(&s, 1)
		for s.ReadUint16LengthPrefixed(&item) {
			clear(item)
		}
	}
}

func blank(s *cryptobyte.String, n int) {
	var field []byte
	s.ReadBytes(&field, n)
	clear(field)
}
