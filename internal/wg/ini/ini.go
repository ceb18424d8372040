// Package ini reads the syntax of WireGuard's config files: [Section] headers,
// Key = Value lines and # comments. It knows no section and no key.
//
// Any part of a file may be a secret, so no error quotes one.
package ini

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/wgmux/wgmux/internal/host/files"
)

// MaxSize is the size of the largest file, enough for some 100,000 peers.
const MaxSize = 16 << 20

// A File is a parsed file.
type File struct {
	// Sections are in the file's order, and may repeat. The first has no name,
	// and holds whatever comes before any header.
	Sections []Section
	// Quirks are things that were understood, but that wg(8) would refuse.
	Quirks []string
}

// Entries returns those of every section with that name, in any case.
func (f *File) Entries(section string) (entries []Entry) {
	for _, s := range f.Sections {
		if strings.EqualFold(s.Name, section) {
			entries = append(entries, s.Entries...)
		}
	}
	return entries
}

// A Section is a header and the entries under it.
type Section struct {
	Position
	Name    string // without blanks, in the file's case
	Entries []Entry
}

// An Entry is one Key = Value line.
type Entry struct {
	Position
	Key   string // without blanks, in the file's case
	Value string // trimmed, without its comment
	Raw   string // trimmed, with its comment
}

// A Position is a line of a file.
type Position struct {
	File string
	Line int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Errorf returns an error that starts with the position.
func (p Position) Errorf(format string, args ...any) error {
	return fmt.Errorf("%v: %w", p, fmt.Errorf(format, args...))
}

// ReadFile reads and parses a file.
func ReadFile(path string) (*File, error) {
	data, err := files.Read(path, MaxSize)
	if err != nil {
		return nil, err
	}
	defer clear(data)
	return Parse(path, data)
}

// Parse parses the contents of a file. The name is only for positions.
func Parse(name string, data []byte) (*File, error) {
	text, quirks, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	at := Position{File: name}
	f := &File{Sections: []Section{{Position: at}}, Quirks: quirks}
	odd := false
	for line := range strings.Lines(text) {
		at.Line++
		content, _, _ := strings.Cut(line, "#")
		if !odd && strings.ContainsFunc(content, isOddBlank) {
			odd = true
			f.Quirks = append(f.Quirks, fmt.Sprint("a non-breaking or invisible space on line ", at.Line))
		}
		if err := f.add(at, trim(content), line); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *File) add(at Position, content, line string) error {
	key, value, isEntry := strings.Cut(content, "=")
	switch {
	case content == "":
	case content[0] == ';' || strings.HasPrefix(content, "//"):
		return at.Errorf("start a comment with #")
	case content[0] == '[':
		name, closed := strings.CutSuffix(Squeeze(content[1:]), "]")
		if !closed || name == "" {
			return at.Errorf("a header is a name in brackets, alone on its line")
		}
		f.Sections = append(f.Sections, Section{Position: at, Name: name})
	case strings.HasPrefix(content, "wgmux://"):
		return at.Errorf("this is a link or an invite, not a config; name its file with --link-file")
	case strings.HasPrefix(content, "vpn://"):
		return at.Errorf("this is AmneziaVPN's own format; have that app share the connection in AmneziaWG's native format")
	case isEntry && key != "":
		_, raw, _ := strings.Cut(line, "=")
		s := &f.Sections[len(f.Sections)-1]
		s.Entries = append(s.Entries, Entry{Position: at, Key: Squeeze(key), Value: trim(value), Raw: trim(raw)})
	default:
		return at.Errorf("want Key = Value or [Section]; keep a value on one line, and start a comment with #")
	}
	return nil
}

// Squeeze removes every blank, as wg(8) does even inside a value.
func Squeeze(s string) string { return strings.Join(strings.FieldsFunc(s, IsBlank), "") }

// IsBlank reports whether r is white space, or invisible and left by copying
// from a web page or by joining files.
func IsBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

func isOddBlank(r rune) bool { return r > unicode.MaxASCII && IsBlank(r) }

func trim(s string) string { return strings.TrimFunc(s, IsBlank) }
