package ini

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Decode returns text whose lines end in LF. Bytes that are not UTF-8 stay as
// they are, since they can only matter in comments.
func Decode(data []byte) (text string, quirks []string, err error) {
	if len(data) > MaxSize {
		return "", nil, fmt.Errorf("larger than %d MiB, so not a config file", MaxSize>>20)
	}
	if name, wide := wideEncoding(data); wide != nil {
		if data, err = wide.NewDecoder().Bytes(data); err != nil {
			return "", nil, fmt.Errorf("broken %s; save the file as UTF-8", name)
		}
		quirks = append(quirks, "the encoding "+name)
	}
	text, marked := strings.CutPrefix(string(data), "\ufeff")
	if marked {
		quirks = append(quirks, "a byte order mark")
	}
	// A DOS end-of-file mark, or padding.
	if trimmed := strings.TrimRight(text, "\x1a\x00"); trimmed != text {
		text = trimmed
		quirks = append(quirks, "control characters at the end")
	}
	if strings.Contains(text, "\x00") {
		return "", nil, errors.New("not a text file; if it is an archive or a QR code, take the .conf file out of it")
	}
	if !strings.Contains(strings.TrimRight(text, "\n"), "\n") && strings.Contains(trim(text), "\r") {
		text = strings.ReplaceAll(text, "\r", "\n")
		quirks = append(quirks, "lines that end in CR alone")
	}
	return text, quirks, nil
}

// wideEncoding goes by a byte order mark, or else by the zeros around the
// first character, which is ASCII.
func wideEncoding(b []byte) (string, encoding.Encoding) {
	switch {
	case len(b) < 4:
		return "", nil
	case b[2] == 0 && b[3] == 0:
		return "UTF-32", utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case b[0] == 0 && b[1] == 0:
		return "UTF-32", utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case b[1] == 0 || bytes.HasPrefix(b, []byte{0xff, 0xfe}):
		return "UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case b[0] == 0 || bytes.HasPrefix(b, []byte{0xfe, 0xff}):
		return "UTF-16", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return "", nil
}
