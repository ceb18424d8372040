package sandbox

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"
	"unicode"
)

// Limits on what a guest can put in the log.
const (
	maxLine     = 256
	logBurst    = 20
	logInterval = 10 * time.Second // between lines, after a burst
)

// A Log takes the lines that a guest writes or causes, at a limited rate.
type Log struct {
	logger *slog.Logger

	mu      sync.Mutex
	rested  time.Time // when a whole burst is allowed again
	skipped int
}

// NewLog returns a Log with an allowance of its own.
func NewLog(logger *slog.Logger) *Log { return &Log{logger: logger} }

// Print logs one line, unless there were too many.
func (l *Log) Print(level slog.Level, message string, attrs ...slog.Attr) {
	if skipped, ok := l.admit(); ok {
		if skipped > 0 {
			attrs = append(attrs, slog.Int("skipped", skipped))
		}
		l.logger.LogAttrs(context.Background(), level, message, attrs...)
	}
}

func (l *Log) admit() (skipped int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if l.rested.Before(now) {
		l.rested = now
	}
	if l.rested.Sub(now) > (logBurst-1)*logInterval {
		l.skipped++
		return 0, false
	}
	l.rested = l.rested.Add(logInterval)
	skipped = l.skipped
	l.skipped = 0
	return skipped, true
}

// Text makes a guest's bytes short, and safe for a terminal.
func Text(b []byte) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, string(b[:min(len(b), maxLine)]))
}

// priceLine is in fuel, whether the line is logged or not.
const priceLine = 4000

// Output is for host functions: it logs each line that b ends.
func (in *Instance) Output(b []byte) {
	in.Charge(2 * int64(len(b)))
	for _, c := range b {
		if c == '\n' {
			in.Charge(priceLine)
			in.log.Print(slog.LevelInfo, "module says", slog.String("text", Text(in.line)))
			in.line = in.line[:0]
		} else if len(in.line) < maxLine {
			in.line = append(in.line, c)
		}
	}
}
