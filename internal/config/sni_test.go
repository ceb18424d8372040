package config

import (
	"slices"
	"testing"
)

func TestAnAppendedServerNameCounts(t *testing.T) {
	if got := ServerNames("wss://192.0.2.1/p?sni=made-up.test&sni=mine.test"); !slices.Equal(got, []string{"mine.test"}) {
		t.Errorf("got %q", got)
	}
}
