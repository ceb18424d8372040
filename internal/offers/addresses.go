package offers

import (
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/transport"
)

const (
	// A relay has no more addresses than its link has room for.
	maxAddresses  = 36
	maxAddressURL = 2 << 10

	addressContext = "wgmux addresses v1\x00"
)

// Addresses are the URLs of a relay's link as it now is, signed by a key that
// only the relay has. The secret would not do: every client knows it.
type Addresses struct {
	// Serial is the relay's clock in milliseconds, so that it grows with no file to keep it in.
	Serial    uint64   `json:"serial"`
	Via       []string `json:"via"`
	Signature []byte   `json:"signature"`
}

// AddressKey returns the public half, for a link, of a relay's key.
func AddressKey(private transport.Secret) transport.Key {
	return transport.Key(ed25519.NewKeyFromSeed(private[:]).Public().(ed25519.PublicKey))
}

// SignAddresses returns the list that follows last, which may be nil. If nothing
// has changed that is last itself, so that no client need fetch it.
func SignAddresses(private transport.Secret, via []string, last *Addresses, now time.Time) (*Addresses, error) {
	next := &Addresses{Serial: uint64(max(now.UnixMilli(), 1)), Via: via}
	if last != nil {
		if slices.Equal(via, last.Via) && last.verify(AddressKey(private)) == nil {
			return last, nil
		}
		next.Serial = max(next.Serial, last.Serial+1)
	}
	next.Signature = ed25519.Sign(ed25519.NewKeyFromSeed(private[:]), next.message())
	return next, next.checkSize()
}

func (a *Addresses) message() []byte {
	b := binary.BigEndian.AppendUint64([]byte(addressContext), a.Serial)
	for _, url := range a.Via {
		b = binary.BigEndian.AppendUint16(b, uint16(len(url)))
		b = append(b, url...)
	}
	return b
}

func (a *Addresses) checkSize() error {
	if len(a.Via) > maxAddresses || slices.ContainsFunc(a.Via, func(url string) bool { return len(url) > maxAddressURL }) {
		return fmt.Errorf("a relay can tell its clients of %d URLs, of %d bytes each", maxAddresses, maxAddressURL)
	}
	return nil
}

func (a *Addresses) verify(key transport.Key) error {
	if err := a.checkSize(); err != nil {
		return err
	}
	if !ed25519.Verify(key[:], a.message(), a.Signature) {
		return errors.New("it is not signed by the key in the link")
	}
	return nil
}

// CheckAddress returns why a client would not add a URL, or nil.
func CheckAddress(env *config.Env, url string) error {
	client := env.Fresh()
	client.ClientKeys = []transport.Key{{1}} // any will do
	_, err := pushedCandidate(client, url)
	return err
}

func pushedCandidate(env *config.Env, url string) (transport.Candidate, error) {
	if err := link.CheckURL(url); err != nil {
		return transport.Candidate{}, err
	}
	c, err := env.Pushed(url)
	if err == nil && (len(c.Name) > maxName || printable(c.Name) != c.Name) {
		err = fmt.Errorf("a name must be at most %d bytes of printable text", maxName)
	}
	return c, err
}

// hasURL reports whether urls has url, under any name.
func hasURL(urls []string, url string) bool {
	url, _, _ = strings.Cut(url, "#")
	return slices.ContainsFunc(urls, func(other string) bool {
		other, _, _ = strings.Cut(other, "#")
		return other == url
	})
}
