package relay_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

const chainID = 7

func (b *bench) leg(path uint32, down bool) []byte {
	b.seq++
	return b.boxed(control.Message{Kind: control.Leg, Path: path, Seq: b.seq, Downlink: down})
}

// openLeg returns a new leg, and its challenge.
func (b *bench) openLeg(path uint32, down bool) (*end, control.Challenge) {
	b.t.Helper()
	e := b.dial()
	request := b.leg(path, down)
	e.say(bytes.Clone(request))
	got := e.take()
	if len(got) != 1 || len(got[0]) > len(request) {
		b.t.Fatalf("got %d packets, want one no larger than the request", len(got))
	}
	ack, ok := box.Open(got[0])
	if !ok || ack.Kind != control.LegAck || ack.Acked != b.seq {
		b.t.Fatalf("not the answer to a leg: %+v", ack)
	}
	return e, ack.Challenge
}

func (b *bench) grant(echo control.Challenge, turn uint32, a control.Allowance) []byte {
	return b.boxed(control.Message{Kind: control.Grant, Path: chainID, Challenge: echo, Turn: turn, Allowance: a})
}

// chain moves the session's downlink to a chain, whose only grant that uses up.
func (b *bench) chain() (up *end) {
	up, _ = b.openLeg(chainID, false)
	down, challenge := b.openLeg(chainID, true)
	down.say(b.grant(challenge, 1, control.Allowance{Packets: 2, Bytes: 1e6}))
	var ack control.Message
	for range 2 {
		b.seq++
		up.say(b.boxed(control.Message{Kind: control.Join, Path: chainID, Seq: b.seq, Challenge: ack.Challenge}))
		ack = b.expectAck(down)
	}
	if !ack.Downlink {
		b.t.Fatal("the chain did not get the downlink")
	}
	return up
}

// download has WireGuard send n packets, and returns them.
func download(socket *end, n uint64) (sent [][]byte) {
	for i := range n {
		sent = append(sent, transporttest.Data(clientIndex, 100+i, 1000))
		socket.say(bytes.Clone(sent[i]))
	}
	return sent
}

func TestOnlyAClientThatAsksHearsOfChains(t *testing.T) {
	runSession(t, func(b *bench, client, _ *end) {
		for _, asked := range []control.Capabilities{0, control.Chaining} {
			b.seq++
			client.say(b.boxed(control.Message{Kind: control.Join, Seq: b.seq, Capabilities: asked}))
			if ack := b.expectAck(client); ack.Capabilities != asked {
				t.Errorf("a join with %b got %b", asked, ack.Capabilities)
			}
		}
	})
}

func TestGrantsAreSpentInOrderAndNeverOverdrawn(t *testing.T) {
	runSession(t, func(b *bench, _, socket *end) {
		up := b.chain()
		socket.take()
		upload := transporttest.Data(serverIndex, 100, 1000)
		up.say(bytes.Clone(upload))
		b.expect(socket, upload)

		first, firstEcho := b.openLeg(chainID, true)
		second, secondEcho := b.openLeg(chainID, true)
		second.say(b.grant(secondEcho, 3, control.Allowance{Packets: 9, Bytes: 2500}))
		first.say(b.grant(firstEcho, 2, control.Allowance{Packets: 1, Bytes: 1e6}))
		sent := download(socket, 4)
		b.expect(first, sent[0])
		b.expect(second, sent[1], sent[2])

		third, echo := b.openLeg(chainID, true)
		third.say(b.grant(echo, 4, control.Allowance{Packets: 9, Bytes: 1e6}))
		b.expect(third, sent[3])
		b.expect(up)
	})
}

// Data is larger than a grant, so it must not go to an address that may be forged.
func TestAGrantCountsOnlyOnceAndWhereTheChallengeWent(t *testing.T) {
	runSession(t, func(b *bench, _, socket *end) {
		b.chain()
		sent := download(socket, 2)
		one := control.Allowance{Packets: 1, Bytes: 1e6}
		leg, echo := b.openLeg(chainID, true)
		other, _ := b.openLeg(chainID, true)
		other.say(b.grant(echo, 2, one))
		b.expect(other)
		leg.say(b.grant(echo, 3, one), b.grant(echo, 4, one))
		b.expect(leg, sent[0])
	})
}

func TestALegOfAStrangerOrAReplayMeetsSilence(t *testing.T) {
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		stranger := b.dial()
		stranger.say(b.leg(chainID, true))
		b.expect(stranger)

		b.connect()
		request := b.leg(chainID, true)
		b.dial().say(bytes.Clone(request))
		stranger.say(bytes.Clone(request))
		b.expect(stranger)

		b.restart()
		b.dial().say(b.join(nil, control.Challenge{})) // which WireGuard has not answered
		stranger.say(request)
		b.expect(stranger)
	})
}

func TestWhatAChainHoldsIsBounded(t *testing.T) {
	plenty := control.Allowance{Packets: 1e6, Bytes: 1e9}
	for name, test := range map[string]struct {
		wait        time.Duration
		least, most int
	}{"in bytes": {0, 150, 200}, "in time": {2 * time.Second, 0, 0}} {
		t.Run(name, func(t *testing.T) {
			runSession(t, func(b *bench, _, socket *end) {
				b.chain()
				download(socket, 400)
				time.Sleep(test.wait)
				leg, echo := b.openLeg(chainID, true)
				leg.say(b.grant(echo, 2, plenty))
				if n := len(leg.take()); n < test.least || n > test.most {
					t.Errorf("%d packets were held", n)
				}
			})
		})
	}
}

func TestLegsAndChainsAreBounded(t *testing.T) {
	for name, displace := range map[string]func(*bench){
		"legs": func(b *bench) {
			for range 64 {
				b.openLeg(chainID, false)
			}
		},
		"chains": func(b *bench) {
			for i := range uint32(4) {
				b.openLeg(chainID+1+i, false)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			runSession(t, func(b *bench, _, _ *end) {
				oldest, _ := b.openLeg(chainID, false)
				displace(b)
				oldest.say(b.join(nil, control.Challenge{}))
				b.expectAck(oldest) // as a flow of its own; a leg for the uplink gets none
			})
		})
	}
}
