package relay_test

import (
	"testing"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// joinBond sends a join for a bond of path 1 and itself, and returns the ack.
func (b *bench) joinBond(e *end, path uint32, echo control.Challenge) control.Message {
	b.seq++
	e.say(b.boxed(control.Message{
		Kind: control.Join, Seq: b.seq, Path: path, Challenge: echo, Mode: control.Duplicate, Members: []uint32{path, 1},
	}))
	return b.expectAck(e)
}

// A client's new socket can get the address of one that it has closed.
func TestAFlowThatChangesItsPathStartsAfresh(t *testing.T) {
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		client, socket, _ := b.connect()
		for path := range uint32(2) {
			b.joinBond(client, 5+path, b.joinBond(client, 5+path, control.Challenge{}).Challenge)
		}
		socket.say(transporttest.Data(clientIndex, 1, 64))
		if report, _ := box.Open(client.take()[0]); report.Kind != control.Report || report.Path != 6 {
			t.Errorf("got %+v, want a report for path 6", report)
		}
	})
}

func TestMembersCannotFillASession(t *testing.T) {
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		b.connect()
		var last *end
		for path := range uint32(40) {
			last = b.dial()
			b.joinBond(last, 2+path, b.joinBond(last, 2+path, control.Challenge{}).Challenge)
			b.joinBond(last, 1, control.Challenge{})
		}
		if !b.joinBond(last, 1, b.joinBond(last, 1, control.Challenge{}).Challenge).Downlink {
			t.Error("the last path did not join")
		}
	})
}
