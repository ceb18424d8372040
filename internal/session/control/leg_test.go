package control

import (
	"reflect"
	"testing"
)

var (
	leg    = Message{Kind: Leg, Session: join.Session, Path: 1, Seq: 4, Downlink: true}
	legAck = Message{Kind: LegAck, Session: join.Session, Path: 1, Seq: 2, Challenge: ack.Challenge, Acked: 4}
	grant  = Message{Kind: Grant, Session: join.Session, Path: 1, Seq: 5, Challenge: ack.Challenge, Turn: 3, Allowance: Allowance{21, 12000}}
)

func TestMessagesOfChaining(t *testing.T) {
	for name, want := range map[string]Message{"leg": leg, "leg-ack": legAck, "grant": grant} {
		from := ClientBox(secret)
		to := RelayBox(secret)
		if want.Kind == LegAck {
			from, to = to, from
		}
		for _, packet := range [][]byte{readGolden(t, "v2/"+name), from.Seal(want, 0)} {
			if got, ok := to.Open(packet); !ok || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %+v", name, got)
			}
		}
	}
}
