// Package guest is for writing a wgmux module in Go.
//
// A module is a main package that calls [Register] from init. Build it with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared
//
// The same code compiles natively, where [Simulate] drives it in unit tests.
//
// Calls into a module never overlap, and it runs only during them: start no
// goroutine and never sleep, but use [Flow.SetTimer]. The time package works,
// and println goes to the host's log. Use this package's cryptography, which
// runs in the host, many times faster than the standard library does here.
package guest

import (
	"errors"
	"slices"
	"strconv"
)

// A Setup reads a module's configuration. Its error is shown to the user, so
// it must hold no secret.
type Setup func(*Config) (Transport, error)

// A Transport is a configured module.
type Transport struct {
	// Overhead is the most that a full-size data packet grows by, up to 240.
	Overhead int
	// Window, from 1 to 256, is for a disguise that works on headers alone. A
	// [Batch] then has only so many bytes of each packet, which saves copying
	// the rest, and [Batch.Forward] passes on the changes made to them.
	Window int
	// Open returns the codec for a new flow. A client's flow may send at once.
	// A relay opens one for each batch from an unknown address, so there it
	// should be cheap.
	Open func(*Flow) Codec
}

// A Codec is the disguise of one flow.
type Codec interface {
	// Encode is given packets from WireGuard, each of at least 32 bytes.
	Encode(*Flow, Batch)
	// Decode is given datagrams from the network, which anyone may have sent.
	Decode(*Flow, Batch)
}

// A Waker is a [Codec] that uses [Flow.SetTimer].
type Waker interface {
	Wake(f *Flow)
}

// A Config is the query of the module's URL.
type Config struct {
	// Relay tells a relay from a client.
	Relay bool

	settings []setting
}

type setting struct {
	key, value string
	known      bool
}

// Get returns a setting, or "". A setting that Setup does not ask for is
// refused, as it is likely to be a misspelling.
func (c *Config) Get(key string) string {
	i := slices.IndexFunc(c.settings, func(s setting) bool { return s.key == key })
	if i < 0 {
		return ""
	}
	c.settings[i].known = true
	return c.settings[i].value
}

func (c *Config) apply(setup Setup) (Transport, error) {
	t, err := setup(c)
	if err != nil {
		return Transport{}, err
	}
	for _, s := range c.settings {
		if !s.known {
			return Transport{}, errors.New("unknown or repeated setting " + strconv.Quote(s.key))
		}
	}
	return t, nil
}
