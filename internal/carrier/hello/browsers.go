//go:build !small

package hello

import (
	"math/rand/v2"
	"slices"

	utls "github.com/refraction-networking/utls"
)

const (
	earlyDataID    = 42
	trustAnchorsID = 0xca34
)

// chromeSpec brings uTLS's Chrome 133 up to Chromium 156.
func chromeSpec() (*utls.ClientHelloSpec, error) {
	spec, err := utls.UTLSIdToSpec(utls.HelloChrome_133)
	if err != nil {
		return nil, err
	}
	for _, extension := range spec.Extensions {
		if e, ok := extension.(*utls.SignatureAlgorithmsExtension); ok {
			greaseAndMLDSA := []utls.SignatureScheme{utls.GREASE_PLACEHOLDER, 0x0904, 0x0905, 0x0906}
			e.SupportedSignatureAlgorithms = append(greaseAndMLDSA, e.SupportedSignatureAlgorithms...)
		}
	}
	spec.Extensions = slices.Insert(spec.Extensions, 1, trustAnchors()) // after the first GREASE
	adapt(&spec)
	shuffle(spec.Extensions)
	return &spec, nil
}

// trustAnchors lists the authorities that Chromium names, each as an encoded
// relative OID: a prefix for its owner, and a number.
func trustAnchors() utls.TLSExtension {
	var list []byte
	add := func(prefix string, numbers ...byte) {
		for _, number := range numbers {
			list = append(list, byte(len(prefix)+1))
			list = append(list, prefix...)
			list = append(list, number)
		}
	}
	add("\x82\xdf\x13\x02", 1, 6, 13, 14, 15, 18, 19, 20)                // 44947.2
	add("\x83\x9a\x64\x8c\x9b\x2d\x01", 7, 8, 9, 10, 11, 12, 13, 18, 19) // 52580.200109.1
	add("\xd6\x79\x09", 1, 4, 5, 6, 7, 8, 10, 11, 12, 13, 15)            // 11129.9
	return &utls.GenericExtension{Id: trustAnchorsID, Data: append([]byte{0, byte(len(list))}, list...)}
}

// firefoxSpec brings uTLS's Firefox 148 up to 153.
func firefoxSpec() (*utls.ClientHelloSpec, error) {
	spec, err := utls.UTLSIdToSpec(utls.HelloFirefox_148)
	if err != nil {
		return nil, err
	}
	spec.CipherSuites = slices.DeleteFunc(spec.CipherSuites, func(id uint16) bool { return id == utls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA })
	var extensions []utls.TLSExtension
	for _, extension := range spec.Extensions {
		extensions = append(extensions, extension)
		switch extension.(type) {
		case *utls.SupportedPointsExtension:
			extensions = append(extensions, &utls.SessionTicketExtension{})
		case *utls.SignatureAlgorithmsExtension:
			extensions = append(extensions, &utls.PSKKeyExchangeModesExtension{Modes: []uint8{utls.PskModeDHE}})
		}
	}
	spec.Extensions = extensions
	adapt(&spec)
	return &spec, nil
}

// safariSpec is the one without ECH, which some filters drop and older ones find suspicious.
func safariSpec() (*utls.ClientHelloSpec, error) {
	spec, err := utls.UTLSIdToSpec(utls.HelloSafari_26_3)
	adapt(&spec)
	return &spec, err
}

// adapt makes spec that of a first connection for a WebSocket, and draws what
// uTLS would copy unchanged.
func adapt(spec *utls.ClientHelloSpec) {
	spec.Extensions = slices.DeleteFunc(spec.Extensions, func(extension utls.TLSExtension) bool {
		switch e := extension.(type) {
		case *utls.ApplicationSettingsExtension, *utls.ApplicationSettingsExtensionNew, utls.PreSharedKeyExtension:
			return true // the settings are HTTP/2's
		case *utls.GenericExtension:
			return e.Id == earlyDataID
		}
		return false
	})
	for _, extension := range spec.Extensions {
		switch e := extension.(type) {
		case *utls.ALPNExtension:
			e.AlpnProtocols = []string{alpn}
		case *utls.SignatureAlgorithmsExtension:
			for i, scheme := range e.SupportedSignatureAlgorithms {
				if isGREASE(uint16(scheme)) {
					e.SupportedSignatureAlgorithms[i] = utls.SignatureScheme(0x0a0a + 0x1010*rand.N(16))
				}
			}
		}
	}
}

// isGREASE reports whether v is one of the values that RFC 8701 keeps meaningless.
func isGREASE(v uint16) bool { return v&0x0f0f == 0x0a0a && v>>8 == v&0xff }

// shuffle permutes all but GREASE and padding, as Chrome does. uTLS's own
// shuffle skips some swaps, which favours the order that it was given.
func shuffle(extensions []utls.TLSExtension) {
	var places []int
	for i, extension := range extensions {
		switch extension.(type) {
		case *utls.UtlsGREASEExtension, *utls.UtlsPaddingExtension:
		default:
			places = append(places, i)
		}
	}
	rand.Shuffle(len(places), func(i, j int) {
		extensions[places[i]], extensions[places[j]] = extensions[places[j]], extensions[places[i]]
	})
}
