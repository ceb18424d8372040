package spool

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWritesAtOnceForAReaderThatKeepsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		first := New(&out)
		second := New(&out)
		fmt.Fprintln(first, "a")
		fmt.Fprintln(second, "b")
		fmt.Fprintln(first, "c")
		if out.String() != "a\nb\nc\n" {
			t.Errorf("got %q", &out)
		}
	})
}

func TestDropsAndCountsForAnAbsentReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lines = 100_000
		reader, pipe := io.Pipe()
		w := New(pipe)
		start := time.Now()
		for i := range lines {
			fmt.Fprintln(w, "line", i)
		}
		if waited := time.Since(start); waited != patience {
			t.Errorf("the writes took %v", waited)
		}
		go func() {
			w.Flush(time.Second)
			fmt.Fprintln(w, "later")
			pipe.Close()
		}()
		text, _ := io.ReadAll(reader)
		kept := strings.Count(string(text), "line ")
		want := fmt.Sprintf("line %d\nwgmux: %d lines were dropped here, since nobody read them\nlater\n", kept-1, lines-kept)
		if !strings.HasSuffix(string(text), want) || w.Dropped() != uint64(lines-kept) {
			t.Errorf("%d were dropped, and the text ends in %q", w.Dropped(), text[len(text)-len(want):])
		}

		fmt.Fprintln(w, "to a closed pipe")
		if w.Dropped() != uint64(lines-kept+1) {
			t.Error("a failed write was not counted")
		}
	})
}
