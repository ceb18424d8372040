package engine

import (
	"testing"

	"github.com/wgmux/wgmux/transport"
)

func TestEveryCandidateOnAStandbyUplinkStandsBy(t *testing.T) {
	uplinks := Uplinks{Active: []string{"dsl"}, Standby: []string{"lte"}}
	all := uplinks.spread([]transport.Candidate{{Name: "free"}, {Name: "a", Device: "lte"}, {Name: "b", Device: "dsl"}})
	if len(all) != 4 {
		t.Fatalf("got %+v", all)
	}
	for _, c := range all {
		if (c.Priority > 0) != (c.Device == "lte") {
			t.Errorf("%s on %s has priority %d", c.Name, c.Device, c.Priority)
		}
	}
}
