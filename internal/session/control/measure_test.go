package control

import (
	"net/netip"
	"reflect"
	"testing"
)

var (
	anchor        = NewAnchor(netip.MustParseAddrPort("127.1.2.3:40000"))
	measuringJoin = Message{Kind: Join, Session: join.Session, Path: 1, Seq: 2, Capabilities: Measuring, Anchor: anchor, MaxPacket: 1372}
	measuringAck  = Message{
		Kind: Ack, Session: join.Session, Path: 1, Seq: 1, Acked: 2, Capabilities: Measuring, Anchor: anchor,
		Tally: Tally{PacketsIn: 1, BytesIn: 2, PacketsOut: 3, BytesOut: 4, LargestIn: 5, Clock: 6},
	}
	pull   = Message{Kind: Pull, Session: join.Session, Path: 1, Seq: 3, Challenge: ack.Challenge, Fillers: 2, FillerSize: 1100}
	filler = Message{Kind: Filler, Session: join.Session, Path: 1}
)

func TestMessagesOfMeasuring(t *testing.T) {
	for name, want := range map[string]Message{"join-measuring": measuringJoin, "ack-tally": measuringAck, "pull": pull, "filler": filler} {
		from := ClientBox(secret)
		to := RelayBox(secret)
		if want.Kind == Ack {
			from, to = to, from
		}
		for _, packet := range [][]byte{readGolden(t, "v2/"+name), from.Seal(want, 0)} {
			if got, ok := to.Open(packet); !ok || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %+v", name, got)
			}
		}
	}
}

func TestAnAckWithATallyIsNoLargerThanItsJoin(t *testing.T) {
	if size := len(RelayBox(secret).Seal(measuringAck, 0)); size > MinJoin {
		t.Errorf("it has %d bytes", size)
	}
}
