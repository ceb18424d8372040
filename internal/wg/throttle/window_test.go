package throttle

import (
	"testing"
	"testing/synctest"
	"time"
)

func buffers(n int) (all [][]byte) {
	for range n {
		all = append(all, make([]byte, 1))
	}
	return all
}

func TestWaitsOnlyForPacketsThatAreInside(t *testing.T) {
	const soon = patience / 4
	first := buffers(limit)
	second := buffers(limit)
	for name, c := range map[string]struct {
		entered [][][]byte
		leaves  [][]byte // soon
		offered [][]byte // in place of new buffers
		want    time.Duration
	}{
		"there is room":                {entered: [][][]byte{first[1:], nil}},
		"a batch comes out":            {entered: [][][]byte{first}, leaves: first, want: soon},
		"too little comes out":         {entered: [][][]byte{first[:1], second}, leaves: first[:1], want: patience},
		"a handshake comes out":        {entered: [][][]byte{first}, leaves: buffers(1), want: patience},
		"an earlier batch was dropped": {entered: [][][]byte{first, second}, leaves: second, want: soon},
		"a dropped buffer is in use":   {entered: [][][]byte{first, second, first}, leaves: first, want: soon},
		"the batch was refused":        {entered: [][][]byte{first}, offered: first},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWindow()
				for _, batch := range c.entered {
					w.enter(batch)
				}
				defer time.AfterFunc(soon, func() { w.leave(c.leaves) }).Stop()
				if c.offered == nil {
					c.offered = buffers(limit)
				}
				start := time.Now()
				w.wait(c.offered)
				if waited := time.Since(start); waited != c.want {
					t.Errorf("waited %v, want %v", waited, c.want)
				}
			})
		})
	}
}
