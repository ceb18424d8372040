package doctor

import (
	"encoding/binary"
	"errors"
	"testing"

	"golang.org/x/crypto/curve25519"
	"golang.zx2c4.com/wireguard/device"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// pair returns two initiators that know each other, so one can act as the server.
func pair(t *testing.T) (client, server *initiator) {
	ids := []wgconf.Identity{{Private: transport.Secret{1: 1}}, {Private: transport.Secret{1: 2}}}
	for i := range ids {
		public, err := curve25519.X25519(ids[i].Private[:], curve25519.Basepoint)
		testenv.Check(t, err)
		ids[i].Public = transport.Key(public)
		ids[1-i].Peer = transport.Key(public)
	}
	start := func(id *wgconf.Identity) *initiator {
		i, err := newInitiator(id)
		testenv.Check(t, err)
		t.Cleanup(i.close)
		i.forgetCookie()
		return i
	}
	return start(&ids[0]), start(&ids[1])
}

func TestCookieIsUsedOnItsPathOnly(t *testing.T) {
	client, _ := pair(t)
	var checker device.CookieChecker
	checker.Init(client.server)
	source := []byte("192.0.2.1:1")
	hasCookie := func() bool {
		packet, _, err := client.initiation()
		testenv.Check(t, err)
		return checker.CheckMAC1(packet) && checker.CheckMAC2(packet, source)
	}
	packet, index, err := client.initiation()
	testenv.Check(t, err)
	cookie, err := checker.CreateReply(packet, index, source)
	testenv.Check(t, err)
	reply, err := binary.Append(nil, binary.LittleEndian, cookie)
	testenv.Check(t, err)
	if answer, err := client.take(reply); !answer || !errors.Is(err, errBusy) || !hasCookie() {
		t.Errorf("after a cookie: %v, %v", answer, err)
	}
	client.forgetCookie()
	if hasCookie() {
		t.Error("the cookie went to another path")
	}
}

func TestForgedResponsesDoNotPass(t *testing.T) {
	client, server := pair(t)
	_, index, err := client.initiation()
	testenv.Check(t, err)
	junk := make([]byte, device.MessageResponseSize)
	junk[0] = device.MessageResponseType
	binary.LittleEndian.PutUint32(junk[8:], index)
	if answer, _ := client.take(junk); answer {
		t.Error("junk with the right index is an answer")
	}
	server.cookies.AddMacs(junk)
	if answer, err := client.take(junk); !answer || !errors.Is(err, errUnopened) {
		t.Errorf("a response with only its mac1 right: %v, %v", answer, err)
	}
}
