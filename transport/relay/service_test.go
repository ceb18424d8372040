package relay_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func TestRevokingASecretEndsItsSessionsAndNoOthers(t *testing.T) {
	newer := transport.Secret{4}
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		old, oldSocket, _ := b.connect()
		b.relay.Update(relay.Options{ServerKey: serverKey, Secrets: []transport.Secret{newer, secret}})
		b.expectDownlink(oldSocket, old)

		newBox := control.ClientBox(newer)
		client := b.dial()
		join := control.Message{Kind: control.Join, Seq: 100}
		client.say(newBox.Seal(join, 300)) // the other secret's session
		b.expect(client)
		join.Session[0] = 1
		join.Handshake = transporttest.Initiation(7, serverKey)
		client.say(newBox.Seal(join, 300))
		socket := b.socket(2)
		socket.say(transporttest.Response(8, 7, transport.Key{}))
		ack, ok := newBox.Open(client.take()[0])
		if !ok || b.relay.Sessions(secret) != 1 || b.relay.Sessions(newer) != 1 {
			t.Fatalf("ack %+v; %+v", ack, b.relay.Stats())
		}
		join.Seq = 101
		join.Handshake = nil
		join.Challenge = ack.Challenge
		client.say(newBox.Seal(join, 300))
		client.take()

		b.relay.Update(relay.Options{ServerKey: serverKey, Secrets: []transport.Secret{newer}})
		b.expectDownlink(socket, client)
		oldSocket.say(transporttest.Data(clientIndex, 2, 64))
		again := b.dial()
		again.say(b.join(nil, control.Challenge{}))
		b.expect(old)
		b.expect(again)
		if s := b.relay.Stats(); s.Clients != 1 || s.WrongSecret != 1 || b.relay.Sessions(secret) != 0 {
			t.Errorf("%+v", s)
		}
	})
}

func TestCountersTellFaultsApart(t *testing.T) {
	peer := transport.Key{5}
	for name, c := range map[string]struct {
		secret         transport.Secret
		server, client transport.Key
		answer         []byte
		want           relay.Stats
	}{
		"wrong secret":     {transport.Secret{9}, serverKey, peer, nil, relay.Stats{WrongSecret: 1}},
		"wrong server key": {secret, transport.Key{9}, peer, nil, relay.Stats{WrongKey: 1}},
		"not a peer":       {secret, serverKey, transport.Key{9}, nil, relay.Stats{Initiations: 1, UnknownPeer: 1}},
		"silent WireGuard": {secret, serverKey, peer, nil, relay.Stats{Initiations: 1}},
		"busy WireGuard":   {secret, serverKey, peer, transporttest.Cookie(clientIndex), relay.Stats{Initiations: 1, Cookies: 1}},
		"all well":         {secret, serverKey, peer, transporttest.Response(serverIndex, clientIndex, peer), relay.Stats{Initiations: 1, Responses: 1}},
	} {
		run(t, relay.Options{Secrets: []transport.Secret{secret}, ClientKeys: []transport.Key{peer}}, func(b *bench) {
			b.dial().say(control.ClientBox(c.secret).Seal(control.Message{
				Kind: control.Join, Seq: 1, ClientKey: c.client, Handshake: transporttest.Initiation(clientIndex, c.server),
			}, 300))
			if c.answer != nil {
				b.socket(1).say(c.answer)
			}
			got := b.relay.Stats()
			got.Clients = 0
			got.Unanswered = 0
			got.Sessions = 0
			if got != c.want {
				t.Errorf("%s: got %+v, want %+v", name, got, c.want)
			}
		})
	}
}

func TestAFloodOfDataLeavesRoomForHandshakes(t *testing.T) {
	run(t, relay.Options{MaxClients: 8, Secrets: []transport.Secret{secret}}, func(b *bench) {
		const flood = 300
		for range flood {
			b.dial().say(transporttest.Data(9, 1, 64))
		}
		refused := int(b.relay.Stats().Refused)
		if refused == 0 {
			t.Fatal("each stranger got a socket")
		}
		b.dial().say(transporttest.Initiation(clientIndex, serverKey))
		b.dial().say(b.join(nil, control.Challenge{}))
		time.Sleep(time.Millisecond)
		b.dial().say(transporttest.Data(9, 1, 64))
		if s := b.relay.Stats(); int(s.Refused) != refused || s.Sessions != 1 {
			t.Errorf("%+v", s)
		}
		b.socket(flood - refused + 2)
	})
}

func TestClientsAreLoggedOnlyOnRequest(t *testing.T) {
	for _, wanted := range []bool{false, true} {
		var log bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		run(t, relay.Options{Secrets: []transport.Secret{secret}, Logger: logger, LogClients: wanted}, func(b *bench) {
			b.connect()
			b.dial().say(transporttest.Data(9, 1, 64)) // never answered
		})
		if got := strings.Count(log.String(), "address="); (wanted && got != 3) || (!wanted && log.Len() > 0) {
			t.Errorf("LogClients: %v, and the log is:\n%s", wanted, &log)
		}
	}
}
