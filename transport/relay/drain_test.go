package relay

import "testing"

func TestDrainersAreFewAndTakeTurns(t *testing.T) {
	var line turns
	clients := make([]client, 3*maxDrainers)
	started := 0
	for i := range clients {
		if line.add(&clients[i]) {
			started++
		}
	}
	if started != maxDrainers {
		t.Fatalf("%d drainers started, want %d", started, maxDrainers)
	}
	busy := line.next(nil)
	if line.next(busy) != &clients[1] {
		t.Fatal("a busy client kept its turn")
	}
	for i := 2; i < len(clients); i++ {
		if line.next(nil) != &clients[i] {
			t.Fatalf("client %d missed its turn", i)
		}
	}
	if line.next(nil) != busy || line.next(nil) != nil {
		t.Fatal("the busy client did not come last")
	}
	if !line.add(busy) {
		t.Error("no drainer takes the place of one that has ended")
	}
}
