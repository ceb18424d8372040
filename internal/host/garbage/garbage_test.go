package garbage

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestRoomFollowsTheGarbageAndTheHeap(t *testing.T) {
	for _, c := range []struct {
		name             string
		inUse, perSecond uint64 // MiB
		want             int
	}{
		{"an idle sidecar keeps Go's default", 2, 0, 100},
		{"garbage gets room", 2, 48, 300},
		{"but only so much", 8, 5000, 200},
		{"a large relay gets a quarter", 600, 5000, 25},
		{"and so does an idle one", 60, 0, 25},
	} {
		before := sample{at: time.Now(), allocated: 1 << 30}
		now := sample{at: before.at.Add(time.Second), inUse: c.inUse << 20, allocated: before.allocated + c.perSecond<<20}
		if got := percent(before, now); got != c.want {
			t.Errorf("%s: %d%%, want %d%%", c.name, got, c.want)
		}
	}
}

func setting() uint64 {
	m := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(m)
	return m[0].Value.Uint64()
}

func TestFollowAdjustsTheCollectorUnlessTheUserHas(t *testing.T) {
	large := make([]byte, 8*maxRoom) // never touched, so not resident
	defer runtime.KeepAlive(large)
	before := setting()

	t.Setenv("GOGC", "100")
	defer Follow()()
	for range 5 {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
	if got := setting(); got != before {
		t.Fatalf("the user's setting became %d", got)
	}

	t.Setenv("GOGC", "")
	stop := Follow()
	for deadline := time.Now().Add(20 * time.Second); setting() != leastPercent && time.Now().Before(deadline); {
		runtime.GC()
	}
	if got := setting(); got != leastPercent {
		t.Errorf("a large heap has %d%%", got)
	}
	stop()
	if got := setting(); got != 100 {
		t.Errorf("%d%% after stop", got)
	}
}

func TestMemoryIsFreedOnceAfterEachBurst(t *testing.T) {
	var r rest
	var allocated uint64
	for i, step := range []struct {
		mib  uint64
		want bool
	}{{2, false}, {0, false}, {90, false}, {90, false}, {0, true}, {0, false}, {2, false}, {0, false}, {20, false}, {0, true}} {
		allocated += step.mib << 20
		if got := r.begins(allocated); got != step.want {
			t.Errorf("step %d: got %v", i, got)
		}
	}
}
