package procs

import (
	"testing"
	"time"
)

func TestProcessorsFollowTheLoad(t *testing.T) {
	g := governor{procs: 1, limit: 6}
	for _, step := range []struct {
		cores float64 // that the process could use
		lasts time.Duration
		want  int
	}{
		{0.6, time.Minute, 1},
		{1.2, time.Second, 2},
		{9, time.Second, 6},
		{0, patience / 2, 6},
		{1, time.Minute, 3},
		{0, time.Minute, 1},
	} {
		for wait := busyInterval; step.lasts > 0; {
			step.lasts -= wait
			wait = g.observe(time.Duration(min(step.cores, float64(g.procs))*float64(wait)), wait)
		}
		if g.procs != step.want {
			t.Errorf("%d processors for a load of %v, want %d", g.procs, step.cores, step.want)
		}
	}
}
