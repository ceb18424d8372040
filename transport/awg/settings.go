package awg

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/wgmux/wgmux/transport"
)

// ErrUnknownKey is what [Options.Set] returns for a key that has no field.
var ErrUnknownKey = errors.New("unknown key; want Jc, Jmin, Jmax, S1 to S4, H1 to H4, I1 to I5, HeaderProtectionKey or RandomTrailers")

// A setting is one field of [Options], as text.
type setting struct {
	key   string
	set   func(string) error
	value string // empty to leave it out
}

// settings lists o's fields. The AmneziaVPN app wants all nine keys of 1.0, and
// older apps refuse any other.
func (o *Options) settings() []setting {
	all := []setting{number("Jc", &o.Jc, maxJunk), number("Jmin", &o.Jmin, maxDatagram), number("Jmax", &o.Jmax, maxDatagram)}
	for i := range o.S {
		s := number(fmt.Sprint("S", i+1), &o.S[i], mostPrefix(i))
		if i >= 2 && o.S[i] == 0 {
			s.value = ""
		}
		all = append(all, s)
	}
	for i, words := range o.words() {
		all = append(all, setting{fmt.Sprint("H", i+1), into(&o.H[i], parseRange), words.text()})
	}
	for i, tags := range o.I {
		all = append(all, setting{fmt.Sprint("I", i+1), into(&o.I[i], tidySignature), tags})
	}
	key := setting{key: "HeaderProtectionKey", set: into(&o.HeaderProtectionKey, parseKey)}
	if o.HeaderProtectionKey != (transport.Secret{}) {
		key.value = base64.StdEncoding.EncodeToString(o.HeaderProtectionKey[:])
	}
	trailers := setting{key: "RandomTrailers", set: into(&o.RandomTrailers, parseSwitch)}
	if o.RandomTrailers {
		trailers.value = "on"
	}
	return append(all, key, trailers)
}

// Set takes one setting as an AmneziaWG config writes it. The key may have any
// case, and underscores. An empty value unsets it. No error quotes the value.
func (o *Options) Set(key, value string) error {
	for _, s := range o.settings() {
		if !strings.EqualFold(s.key, strings.ReplaceAll(key, "_", "")) {
			continue
		}
		if err := s.set(strings.TrimSpace(value)); err != nil {
			return fmt.Errorf("%s: %w", s.key, err)
		}
		return nil
	}
	return ErrUnknownKey
}

// All yields the keys and values that a config for the AmneziaWG apps should
// have. That includes the HeaderProtectionKey, which is a secret.
func (o Options) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, s := range o.settings() {
			if s.value != "" && !yield(s.key, s.value) {
				return
			}
		}
	}
}

// into returns a setter that leaves the field alone after an error.
func into[T any](field *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		var value T
		if text != "" {
			value, err = parse(text)
		}
		if err == nil {
			*field = value
		}
		return err
	}
}

func number(key string, field *int, most int) setting {
	parse := func(text string) (int, error) { return parseNumber(text, most) }
	return setting{key, into(field, parse), strconv.Itoa(*field)}
}

func parseNumber(text string, most int) (int, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || int(n) > most {
		return 0, fmt.Errorf("want a number from 0 to %d", most)
	}
	return int(n), nil
}

func parseRange(text string) (Range, error) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	low, lowErr := strconv.ParseUint(strings.TrimSpace(first), 10, 32)
	high, highErr := strconv.ParseUint(strings.TrimSpace(last), 10, 32)
	if lowErr != nil || highErr != nil || low > high {
		return Range{}, errors.New("want a number up to 4294967295, or a range of them as LOW-HIGH")
	}
	return Range{uint32(low), uint32(high)}, nil
}

func (r Range) text() string {
	if r.Low == r.High {
		return fmt.Sprint(r.Low)
	}
	return fmt.Sprint(r.Low, "-", r.High)
}

// parseKey takes a config's base64, or the hex of AmneziaWG's control socket.
func parseKey(text string) (transport.Secret, error) {
	if raw, err := hex.DecodeString(text); err == nil && len(raw) == len(transport.Secret{}) {
		return transport.Secret(raw), nil
	}
	key, err := transport.ParseKey(text)
	return transport.Secret(key), err
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "on", "true", "1":
		return true, nil
	case "off", "false", "0":
		return false, nil
	}
	return false, errors.New("want on or off")
}
