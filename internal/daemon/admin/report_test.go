package admin

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport/relay"
)

func TestEveryRelayCounterIsShownByItsJSONName(t *testing.T) {
	encoded, err := json.Marshal(relay.Stats{})
	testenv.Check(t, err)
	var fields map[string]uint64
	testenv.Check(t, json.Unmarshal(encoded, &fields))
	for name := range fields {
		var details RelayDetails
		testenv.Check(t, json.Unmarshal([]byte(`{"`+name+`": 7}`), &details))
		gauge := details.Clients+details.Unanswered+details.Sessions > 0
		if !gauge && !slices.ContainsFunc(details.Counters(), func(c Counter) bool { return c.Name == name && c.Value == 7 }) {
			t.Errorf("Counters lacks %q", name)
		}
	}
}
