package relay_test

import (
	"bytes"
	"testing"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/split"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func runSession(t *testing.T, f func(b *bench, client, socket *end)) {
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		client, socket, _ := b.connect()
		f(b, client, socket)
	})
}

// measure sends a join that asks for a tally.
func (b *bench) measure(client *end, maxPacket uint16) control.Message {
	b.seq++
	client.say(b.boxed(control.Message{Kind: control.Join, Seq: b.seq, Capabilities: control.Measuring, MaxPacket: maxPacket}))
	return b.expectAck(client)
}

func (b *bench) pull(echo control.Challenge, fillers uint8) []byte {
	b.seq++
	return b.boxed(control.Message{Kind: control.Pull, Seq: b.seq, Challenge: echo, Fillers: fillers, FillerSize: 60000})
}

// Send lets package split use e.
func (e *end) Send(packets [][]byte) error { return e.send(packets) }

func TestTallyCountsBothWays(t *testing.T) {
	runSession(t, func(b *bench, client, socket *end) {
		client.say(b.join(nil, control.Challenge{}))
		if ack := b.expectAck(client); ack.Measures() {
			t.Error("a client that did not ask got a tally")
		}
		before := b.measure(client, 0).Tally
		for i := range uint64(3) {
			client.say(transporttest.Data(serverIndex, 10+i, 1000))
		}
		socket.say(transporttest.Data(clientIndex, 10, 500))
		client.take()
		after := b.measure(client, 0).Tally
		const join = 304
		if after.PacketsIn-before.PacketsIn != 4 || after.BytesIn-before.BytesIn != 3000+join || after.LargestIn != 1000 || after.PacketsOut-before.PacketsOut != 2 {
			t.Errorf("from %+v to %+v", before, after)
		}
	})
}

func TestLargePacketsCrossInPieces(t *testing.T) {
	runSession(t, func(b *bench, client, socket *end) {
		b.measure(client, 1200)
		socket.take()
		up := transporttest.Data(serverIndex, 10, 1452)
		_ = split.Send(client, [][]byte{bytes.Clone(up)}, 1200)
		client.say()
		b.expect(socket, up)

		down := transporttest.Data(clientIndex, 10, 1452)
		socket.say(bytes.Clone(down))
		pieces := client.take()
		if len(pieces) != 2 || len(pieces[0]) > 1200 {
			t.Fatalf("%d packets came", len(pieces))
		}
		if whole := new(split.Joiner).Join(pieces); len(whole) != 1 || !bytes.Equal(whole[0], down) {
			t.Error("the pieces do not make the packet")
		}
	})
}

func TestAStrangersPiecesAreJunk(t *testing.T) {
	run(t, relay.Options{}, func(b *bench) {
		stranger := b.dial()
		_ = split.Send(stranger, [][]byte{transporttest.Data(serverIndex, 1, 1452)}, 1200)
		stranger.say()
		if stats := b.relay.Stats(); stats.Junk != 2 || stats.Clients != 0 {
			t.Errorf("%+v", stats)
		}
	})
}

// Fillers are larger than their pull, so they must not go to an address that may be forged.
func TestPullIsAnsweredOnlyOnceAndWhereTheChallengeWent(t *testing.T) {
	runSession(t, func(b *bench, client, _ *end) {
		challenge := b.measure(client, 0).Challenge
		other := b.dial()
		other.say(b.pull(challenge, 3))
		b.expect(other)
		b.measure(other, 0)
		other.say(b.pull(challenge, 3))
		b.expect(other)

		pull := b.pull(challenge, 255)
		client.say(bytes.Clone(pull))
		fillers := client.take()
		if len(fillers) != control.MaxFillers || len(fillers[0]) != control.MaxSize {
			t.Fatalf("%d fillers came", len(fillers))
		}
		client.say(pull)
		b.expect(client)
	})
}

func TestPullsArePaced(t *testing.T) {
	runSession(t, func(b *bench, client, _ *end) {
		challenge := b.measure(client, 0).Challenge
		for range 200 {
			client.say(b.pull(challenge, control.MaxFillers))
		}
		if n := len(client.take()); n < 2000 || n > 2600 {
			t.Errorf("%d fillers came at once", n)
		}
	})
}
