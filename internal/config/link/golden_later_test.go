//go:build !small

package link

import (
	"reflect"
	"testing"

	"github.com/wgmux/wgmux/transport"
)

// secondRelease has every kind of field that release 1 skips.
var secondRelease = Link{
	Via: []string{
		"veil://192.0.2.1:4000-4031#hop",
		"wss://192.0.2.1:443-444/path?sni=a.test&hello=firefox#wss",
		"https://cdn.test/path?hello=firefox#same-hello",
		"wss://192.0.2.1/path?hello=captured:AAAA",
		"awg://192.0.2.1:4001?s1=20&h1=100#awg",
	},
	AddressKey: transport.Key{7},
}

// Users keep their links, so never edit this one.
func TestLinkOfTheSecondRelease(t *testing.T) {
	if got, err := ReadFile("testdata/v2/wg0.link"); err != nil || !reflect.DeepEqual(got, secondRelease) {
		t.Errorf("got %+v, %v", got, err)
	}
}
