package relay_test

import (
	"bytes"
	"encoding/binary"
	"net"
	"testing"

	"golang.zx2c4.com/wireguard/device"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/lwo"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// The cookies are made and checked by wireguard-go, as when it is under load.
func TestLWO1ConnectsToABusyServer(t *testing.T) {
	keys := []transport.Key{{1}, {2}}
	response := transporttest.Response(serverIndex, clientIndex, keys[1])
	busy := testenv.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer busy.Close()
	go func() {
		var checker device.CookieChecker
		checker.Init(device.NoisePublicKey(serverKey))
		for p := make([]byte, wire.InitiationSize); ; {
			_, from, err := busy.ReadFrom(p)
			if err != nil {
				return
			}
			answer := response
			if source := []byte(from.String()); !checker.CheckMAC2(p, source) {
				answer = testenv.Must(binary.Append(nil, binary.LittleEndian, testenv.Must(checker.CreateReply(p, clientIndex, source))))
			}
			testenv.Must(busy.WriteTo(answer, from))
		}
	}()
	r := relay.New(transport.UDP(busy.LocalAddr().String()), relay.Options{ServerKey: serverKey, ClientKeys: keys})
	defer r.Close()
	l := testenv.Must(lwo.ListenV1("127.0.0.1:0", serverKey))
	go func() { _ = r.Serve(l) }()

	client := testenv.Must(lwo.V1(l.Addr().String(), serverKey, keys[1]).Connect(t.Context(), nil))
	testenv.Check(t, client.Send([][]byte{transporttest.Initiation(clientIndex, serverKey)}))
	var got []byte
	_ = client.Receive(func(packets [][]byte) {
		got = bytes.Clone(packets[0])
		go client.Close()
	})
	if s := r.Stats(); !bytes.Equal(got, response) || s.Cookies != 1 {
		t.Errorf("got % x, and %+v", got, s)
	}
}
