package when_test

import (
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
)

func TestNeverAndAtOnceCombine(t *testing.T) {
	never := when.Never()
	early := time.Unix(100, 0)
	late := time.Unix(200, 0)
	for name, test := range map[string]struct{ got, want time.Time }{
		"any skips never":        {when.Any(never, late, never, early), early},
		"any of none":            {when.Any(never, never), never},
		"all waits for the last": {when.All(late, when.AtOnce(), early), late},
		"all with never":         {when.All(early, never), never},
		"after an event":         {when.After(early, 100*time.Second), late},
		"after no event":         {when.After(never, time.Second), never},
		"not before no event":    {when.NotBefore(never, time.Hour), when.AtOnce()},
		"if not":                 {when.If(false, early), never},
	} {
		if !test.got.Equal(test.want) {
			t.Errorf("%s: got %v, want %v", name, test.got, test.want)
		}
	}
	if when.Come(never, late) || when.Come(late, early) {
		t.Error("a time has come that should not have")
	}
	if !when.Come(when.AtOnce(), early) || !when.Come(early, early) {
		t.Error("a time has not come that should have")
	}
}
