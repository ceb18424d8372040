package seen

import (
	"encoding/binary"
	"testing"
)

func TestASetKeepsOneGenerationAndAtMostTwo(t *testing.T) {
	var s Set
	s.Add(ID{1})
	for i := range 3 * generation {
		var id ID
		binary.BigEndian.PutUint32(id[1:], uint32(i+1))
		if !s.Add(id) || s.Add(id) {
			t.Fatalf("%x is not new exactly once", id)
		}
		if i == generation && s.Add(ID{1}) {
			t.Error("one generation has made it forget")
		}
	}
	if held := len(s.newer) + len(s.older); held > 2*generation {
		t.Errorf("it holds %d", held)
	}
}
