// Package offers lets a relay give its clients new candidates.
//
// An offer is a URL and, if it needs one, a signed module. A relay lists its
// offers in a catalogue, which [Gather] makes. A [Client] fetches that through
// a multiplexer, turns what its policy accepts into candidates, and keeps them
// in a store, which [List] and [Remove] show and edit. docs/offers.md has the
// policy and the formats. A catalogue also has the relay's [Addresses].
package offers

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const formatVersion = 1

// What a relay can make a client hold.
const (
	maxOffers    = 8
	maxCatalogue = 128 << 10
	maxName      = 128
	maxURL       = 8 << 10
	maxSignature = 4 << 10
	maxModule    = 8 << 20
)

type catalogue struct {
	Version   int        `json:"version"`
	Offers    []offer    `json:"offers"`
	Addresses *Addresses `json:"addresses,omitempty"`
}

// An offer's URL may hold secrets. Messages use its name.
type offer struct {
	Name      string `json:"name"`
	URL       string `json:"url"`
	Module    digest `json:"module,omitzero"`
	Signature string `json:"signature,omitempty"`
}

func (o offer) hasModule() bool { return o.Module != digest{} }

func (o offer) check() error {
	switch {
	case o.Name == "" || len(o.Name) > maxName || printable(o.Name) != o.Name:
		return fmt.Errorf("an offer's name must be 1 to %d bytes of printable text", maxName)
	case len(o.URL) > maxURL:
		return fmt.Errorf("%s: the URL is longer than %d bytes", o.Name, maxURL)
	case len(o.Signature) > maxSignature:
		return fmt.Errorf("%s: the signature is longer than %d bytes", o.Name, maxSignature)
	}
	return nil
}

// printable keeps a relay's text from steering a terminal.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, s)
}

// parseCatalogue skips unknown fields, so that the format can grow.
func parseCatalogue(data []byte) (c catalogue, err error) {
	if len(data) > maxCatalogue {
		return catalogue{}, fmt.Errorf("the catalogue is longer than %d bytes", maxCatalogue)
	}
	if err := decode(data, &c); err != nil {
		return catalogue{}, err
	}
	if len(c.Offers) > maxOffers {
		return catalogue{}, fmt.Errorf("there are %d offers, and the limit is %d", len(c.Offers), maxOffers)
	}
	for i, o := range c.Offers {
		if err := o.check(); err != nil {
			return catalogue{}, err
		}
		if indexOf(c.Offers, o.Name) != i {
			return catalogue{}, fmt.Errorf("two offers are named %q; give one another #NAME", o.Name)
		}
	}
	return c, nil
}

// decode reads the version first, since another may give fields other types.
// It hides the decoder's errors, which quote their input.
func decode[T catalogue | record](data []byte, into *T) error {
	var head struct{ Version int }
	if json.Unmarshal(data, &head) == nil && head.Version != formatVersion {
		return fmt.Errorf("its format is version %d, and this wgmux reads version %d", head.Version, formatVersion)
	}
	if json.Unmarshal(data, into) != nil {
		return errors.New("it is malformed")
	}
	return nil
}

func indexOf(offers []offer, name string) int {
	return slices.IndexFunc(offers, func(o offer) bool { return o.Name == name })
}

// A digest is a SHA-256, written in hex.
type digest [sha256.Size]byte

func (d digest) String() string { return hex.EncodeToString(d[:]) }

func (d digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d *digest) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(d)) {
		return errors.New("not a SHA-256")
	}
	_, err := hex.Decode(d[:], text)
	return err
}
