package ini

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const sample = "top=1\n# é = 1\n[ My Section ] # note\n\n\tA Key = a = b # c\nEmpty="

func TestEncodings(t *testing.T) {
	want := []Section{
		{Position{"f", 0}, "", []Entry{{Position{"f", 1}, "top", "1", "1"}}},
		{Position{"f", 3}, "MySection", []Entry{{Position{"f", 5}, "AKey", "a = b", "a = b # c"}, {Position{"f", 6}, "Empty", "", ""}}},
	}
	encode := func(e encoding.Encoding) string {
		text, _ := e.NewEncoder().String(sample)
		return text
	}
	for name, c := range map[string]struct {
		text   string
		quirks int
	}{
		"plain":          {sample, 0},
		"CRLF":           {strings.ReplaceAll(sample, "\n", "\r\n"), 0},
		"Latin-1":        {strings.ReplaceAll(sample, "é", "\xe9"), 0},
		"CR":             {strings.ReplaceAll(sample, "\n", "\r"), 1},
		"BOM":            {"\ufeff" + sample, 1},
		"DOS":            {sample + "\r\n\x1a", 1},
		"odd blanks":     {strings.ReplaceAll(sample, "Key ", "Key\u00a0\u200b"), 1},
		"UTF-16LE":       {encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)), 1},
		"UTF-16BE":       {encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)), 1},
		"UTF-16LE, bare": {encode(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)), 1},
		"UTF-16BE, bare": {encode(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)), 1},
		"UTF-32LE":       {encode(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)), 1},
		"UTF-32BE":       {encode(utf32.UTF32(utf32.BigEndian, utf32.UseBOM)), 1},
	} {
		f, err := Parse("f", []byte(c.text))
		if err != nil || !reflect.DeepEqual(f.Sections, want) || len(f.Quirks) != c.quirks {
			t.Errorf("%s: got %+v, %v", name, f, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("\xff\xfea\x00=\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse("f", data)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f:") {
				t.Errorf("no position in %q", err)
			}
			return
		}
		for _, s := range file.Sections {
			for _, e := range s.Entries {
				if e.Key == "" || e.Line <= s.Line || strings.ContainsAny(e.Key+e.Value, "#\n") || !strings.HasPrefix(e.Raw, e.Value) {
					t.Errorf("bad entry %+v", e)
				}
			}
		}
	})
}
