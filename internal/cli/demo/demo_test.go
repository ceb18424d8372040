package demo

import (
	"context"
	"errors"
	"strings"
	"testing"
)

// A trigger calls its function once the demo has connected.
type trigger func()

func (f trigger) Write(p []byte) (int, error) {
	if strings.HasPrefix(string(p), "Connected") {
		f()
	}
	return len(p), nil
}

func TestAnEarlyEndNamesItsCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	if err := Run(ctx, trigger(func() { cancel(errStalled) })); !errors.Is(err, errStalled) {
		t.Errorf("got %v, want %v", err, errStalled)
	}
}
