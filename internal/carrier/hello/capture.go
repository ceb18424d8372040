//go:build !small

package hello

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	utls "github.com/refraction-networking/utls"

	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/internal/host/files"
)

const (
	recordHeader = 5
	maxRecord    = recordHeader + 16<<10
	maxFile      = 4 * maxRecord // for hex with blanks
)

// A capture is a ClientHello that serves as a profile. Its name, keys and
// tickets are never sent again.
type capture struct {
	record  []byte
	browser web.Browser
}

func loadCapture(name string) (*capture, error) {
	if packed, ok := strings.CutPrefix(name, inlinePrefix); ok {
		record, err := unpack(packed)
		if err != nil {
			return nil, err
		}
		return parseCapture(record)
	}
	data, err := files.Read(name, maxFile)
	if err != nil {
		return nil, fmt.Errorf("the hello must be chrome, firefox, safari, go, or the file of a captured one: %w", err)
	}
	c, err := parseCapture(fromHex(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

// fromHex decodes text as Wireshark copies it or xxd -p prints it, and returns other data as it is.
func fromHex(data []byte) []byte {
	digits := bytes.Join(bytes.Fields(bytes.TrimPrefix(data, []byte("\ufeff"))), nil)
	if raw, err := hex.DecodeString(strings.ReplaceAll(string(digits), ":", "")); err == nil {
		return raw
	}
	return data
}

// parseCapture ignores what follows the first record. It builds one hello, so
// that a capture which cannot be used fails here.
func parseCapture(data []byte) (*capture, error) {
	if len(data) <= recordHeader || data[0] != 22 || data[recordHeader] != 1 {
		return nil, errors.New("not a ClientHello; want a connection's first TLS record, which starts with 16 03, raw or in hex")
	}
	size := recordHeader + int(data[3])<<8 + int(data[4])
	if len(data) < size {
		return nil, fmt.Errorf("the hello is cut short, at %d of %d bytes; it may span two TCP segments", len(data), size)
	}
	c := &capture{record: data[:size:size]}
	spec, err := c.spec()
	if err == nil {
		c.browser = browserOf(spec)
		err = tryOut(spec)
	}
	if err != nil {
		return nil, fmt.Errorf("the hello cannot be imitated: %w", err)
	}
	return c, nil
}

func tryOut(spec *utls.ClientHelloSpec) error {
	secured, err := prepare(nil, spec, &utls.Config{ServerName: "name.invalid"})
	if err != nil {
		return err
	}
	hello := secured.HandshakeState.Hello
	switch {
	case !slices.Contains(hello.SupportedVersions, utls.VersionTLS13) || len(hello.KeyShares) == 0:
		return errors.New("it does not offer TLS 1.3")
	case !has[*utls.SNIExtension](spec):
		return errors.New("it has no server name; capture a visit to a name, not to an address")
	case recordHeader+len(hello.Raw) > maxRecord:
		return errors.New("it would not fit one record")
	}
	return nil
}

func (c *capture) spec() (*utls.ClientHelloSpec, error) {
	spec, err := (&utls.Fingerprinter{AllowBluntMimicry: true}).RawClientHello(c.record)
	if err != nil {
		return nil, err
	}
	adapt(spec)
	isChrome := browserOf(spec) == web.Chrome
	for i, extension := range spec.Extensions {
		ech, ok := extension.(*utls.GREASEEncryptedClientHelloExtension)
		if ok && isChrome {
			spec.Extensions[i] = utls.BoringGREASEECH() // whose length varies
		} else if ok {
			ech.EncapsulatedKey = nil // for a real key; random bytes can be told from one
		}
	}
	if isChrome {
		shuffle(spec.Extensions)
	}
	return spec, nil
}

// browserOf names the nearest family.
func browserOf(spec *utls.ClientHelloSpec) web.Browser {
	switch {
	case !has[*utls.UtlsGREASEExtension](spec):
		return web.Firefox
	case has[*utls.GREASEEncryptedClientHelloExtension](spec):
		return web.Chrome
	}
	return web.Safari
}

func has[E utls.TLSExtension](spec *utls.ClientHelloSpec) bool {
	return slices.ContainsFunc(spec.Extensions, func(extension utls.TLSExtension) bool {
		_, ok := extension.(E)
		return ok
	})
}
