package probe

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestHeavyLossTakesManyJoinsInSeveralRuns(t *testing.T) {
	for name, test := range map[string]struct {
		joins string // x is lost, and o answered
		want  float64
	}{
		"none":             {"oooooooooooooooo", 0},
		"some":             {"xooxooxoooxooxoo", 0},
		"half":             {"xxxoxxxoxxo", 0.29},
		"three in four":    {"xxxoxxxoxxxoxxxo", 0.5},
		"still on the way": {"xxoxxoxoxxxxxxxx", 0},
		"an outage":        {"oo" + strings.Repeat("x", 100) + "o", 0},
		"two outages":      {"oxxxxxxoxxxxxxo", 0},
		"long ago":         {"xxxoxxxoxxxo" + strings.Repeat("o", 16), 0},
	} {
		var log Log
		var now time.Time
		for i, fate := range test.joins {
			seq := uint64(i + 1)
			log.NoteJoin(seq, Count{}, now, 0)
			if fate == 'o' {
				log.NoteAck(seq, now)
			}
		}
		if got := log.HeavyLoss(); math.Abs(got-test.want) > 0.01 {
			t.Errorf("%s: %.2f, want %.2f", name, got, test.want)
		}
	}
}
