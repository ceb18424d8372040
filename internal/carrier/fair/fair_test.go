package fair

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"testing"
)

func from(format string, args ...any) Source {
	return From(netip.MustParseAddr(fmt.Sprintf(format, args...)))
}

func TestAFloodPaysForItself(t *testing.T) {
	const room, crowd, flood = 100, 20, 1000
	proxy := from("127.0.0.1")
	for name, c := range map[string]struct {
		users  Source
		stage  Stage // the flood's
		source func(i int) Source
	}{
		"one address":        {from("192.0.2.1"), 0, func(int) Source { return from("192.0.2.2") }},
		"a whole /24":        {from("192.0.2.1"), 0, func(i int) Source { return from("198.51.100.%d", i%256) }},
		"a whole /64":        {from("2001:db8:0:1::1"), 0, func(i int) Source { return from("2001:db8::%x", i) }},
		"a whole /56":        {from("2001:db8:0:100::1"), 0, func(i int) Source { return from("2001:db8:0:%x::1", i%256) }},
		"a whole /48":        {from("2001:db8:1::1"), 0, func(i int) Source { return from("2001:db8:0:%x::1", i*61) }},
		"a whole /32":        {from("3fff::1"), 0, func(i int) Source { return from("2001:db8:%x::1", i) }},
		"IPv4 in IPv6":       {from("::ffff:192.0.2.1"), 0, func(int) Source { return from("::ffff:192.0.2.2") }},
		"the users' NAT":     {from("192.0.2.1"), 1, func(int) Source { return from("192.0.2.1") }},
		"everywhere":         {from("192.0.2.1"), 1, func(i int) Source { return from("10.%d.%d.1", i/256, i%256) }},
		"behind their proxy": {proxy.Behind(netip.MustParseAddr("192.0.2.1")), 0, func(int) Source { return proxy.Behind(netip.MustParseAddr("192.0.2.2")) }},
		"false claims": {from("192.0.2.1"), 0, func(i int) Source {
			return from("192.0.2.2").Behind(netip.AddrFrom4([4]byte{10, byte(i / 256), byte(i), 1}))
		}},
	} {
		var q Queue[int]
		for i := range crowd {
			q.Add(-1-i, 0, c.users)
		}
		for i := range flood {
			q.Add(i, c.stage, c.source(i))
			if q.Len() > room {
				q.Remove(q.Payer())
			}
		}
		for i := range crowd {
			if !q.Has(-1 - i) {
				t.Errorf("a flood from %s cost user %d its place", name, i)
				break
			}
		}
	}
}

func TestLoadCountsNeighboursInPart(t *testing.T) {
	var q Queue[int]
	for i := range 100 {
		q.Add(i, 0, from("2001:db8::1"))
	}
	for address, want := range map[string]int{"2001:db8::2": 100, "2001:db8:0:1::1": 75, "2001:db8:1::1": 25, "3fff::1": 0, "192.0.2.1": 0} {
		if got := q.Load(0, from("%s", address)); got != want {
			t.Errorf("%s has a load of %d, want %d", address, got, want)
		}
	}
	if got := q.Load(1, from("2001:db8::1")); got != 0 {
		t.Errorf("another stage has a load of %d", got)
	}
}

func TestFromRemote(t *testing.T) {
	for remote, want := range map[net.Addr]Source{
		&net.TCPAddr{IP: net.ParseIP("192.0.2.1")}:             from("192.0.2.1"),
		&net.UDPAddr{IP: net.ParseIP("fe80::1"), Zone: "eth0"}: from("fe80::2"),
		&net.UnixAddr{}: From(netip.Addr{}),
	} {
		if got := FromRemote(remote); !slices.Equal(got, want) {
			t.Errorf("%v is from %v, want %v", remote, got, want)
		}
	}
}

type entry struct {
	id     int
	groups []string // its stage, and then its networks
}

// slowPayer follows the definition. The entries are oldest first, and so are the groups that it compares.
func slowPayer(entries []entry, depth int) (position int) {
	if depth == len(entries[0].groups) {
		return 0
	}
	size := 0
	for _, e := range entries {
		group := slices.DeleteFunc(slices.Clone(entries), func(other entry) bool { return other.groups[depth] != e.groups[depth] })
		id := group[slowPayer(group, depth+1)].id
		at := slices.IndexFunc(entries, func(other entry) bool { return other.id == id })
		if len(group) > size || (len(group) == size && at < position) {
			size = len(group)
			position = at
		}
	}
	return position
}

func TestQueueAgreesWithItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var q Queue[int]
	var model []entry
	for step := range 2000 {
		id := random.IntN(24)
		model = slices.DeleteFunc(model, func(e entry) bool { return e.id == id })
		if random.IntN(3) == 0 {
			q.Remove(id)
		} else {
			stage := Stage(random.IntN(2))
			source := from("10.0.%d.%d", random.IntN(3), random.IntN(3))
			q.Add(id, stage, source)
			model = append(model, entry{id, []string{fmt.Sprint(stage), source[0].String(), source[1].String()}})
		}
		if q.Len() != len(model) || (q.Len() > 0 && q.Payer() != model[slowPayer(model, 0)].id) {
			t.Fatalf("step %d: %d of %d members pays, among %v", step, q.Payer(), q.Len(), model)
		}
	}
	for _, e := range model {
		q.Remove(e.id)
	}
	if len(q.groups) > 0 || len(q.root.children) > 0 {
		t.Errorf("%d groups outlive their members", len(q.groups))
	}
}
