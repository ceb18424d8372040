package firewall

import (
	"errors"
	"net/netip"
	"slices"
	"sync"
	"testing"
)

func ports(numbers ...uint16) (set []Endpoint) {
	for _, n := range numbers {
		set = append(set, Endpoint{Addr: netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), n)})
	}
	return set
}

func TestSharedAllowsTheUnion(t *testing.T) {
	var inForce []Endpoint
	var failure error
	shared := Share(func(allowed []Endpoint) error {
		if failure == nil {
			inForce = allowed
		}
		return failure
	})
	a := shared.Hook()
	b := shared.Hook()
	for i, step := range []struct {
		user      Hook
		ask, want []Endpoint
		failure   error
	}{
		{a, ports(2, 1), ports(1, 2), nil},
		{b, ports(2, 3), ports(1, 2, 3), nil},
		{b, ports(3), ports(1, 2, 3), nil},
		{a, ports(2, 4), ports(1, 2, 3), errors.New("refused")},
		{b, ports(3), ports(2, 3), nil}, // neither the refused 4 nor the abandoned 1
		{a, nil, ports(3), nil},
		{b, nil, nil, nil},
	} {
		failure = step.failure
		if err := step.user(step.ask); !errors.Is(err, failure) || !slices.Equal(inForce, step.want) {
			t.Fatalf("step %d: got %v and %v, want %v and %v", i, inForce, err, step.want, failure)
		}
	}
	if err := Share(nil).Hook()(ports(1)); err != nil {
		t.Errorf("the nil hook failed: %v", err)
	}
}

func TestSharedLosesNoConcurrentUser(t *testing.T) {
	var inForce []Endpoint // unguarded, since calls never overlap
	shared := Share(func(allowed []Endpoint) error { inForce = allowed; return nil })
	var users sync.WaitGroup
	for n := range uint16(4) {
		users.Go(func() { _ = shared.Hook()(ports(n)) })
	}
	users.Wait()
	if !slices.Equal(inForce, ports(0, 1, 2, 3)) {
		t.Errorf("got %v", inForce)
	}
}
