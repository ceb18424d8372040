package testenv

import (
	"strings"
	"sync"
)

// A Log may be read while other goroutines write to it. The zero value is empty.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Count returns how often s has been written.
func (l *Log) Count(s string) int { return strings.Count(l.String(), s) }
