package link

import (
	"reflect"
	"testing"

	"github.com/wgmux/wgmux/transport"
)

// The link has every kind of field. Users keep theirs, so never edit it.
func TestLinkOfTheFirstRelease(t *testing.T) {
	want := Link{
		Via: []string{
			"veil://192.0.2.1:4000#veil",
			"wss://[2001:db8::1]:443/path?pin=BwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwc#wss",
		},
		ServerKey: transport.Key([]byte("serverserverserverserverserverse")),
		Trust:     []string{"RWTVMOt8q85IVW8YlKTD9V9Wgqz/7D0XUa/Ga2cIVJwEVZ34GS7wM5I0"},
	}
	for i := range want.Secret {
		want.Secret[i] = byte(i)
	}
	if got, err := ReadFile("testdata/v1/wg0.link"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
