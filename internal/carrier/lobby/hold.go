package lobby

// Hold lifts the limits from a connection that is no flow itself, but brings the
// requests of an accepted one. The holder limits how many it holds.
func (g *Guest) Hold() {
	g.lobby.mu.Lock()
	defer g.lobby.mu.Unlock()
	g.holders++
	g.stopWaiting()
}

// Release undoes one Hold. After the last, the connection waits again, as if new.
func (g *Guest) Release() {
	l := g.lobby
	l.mu.Lock()
	g.holders--
	if _, present := l.guests[g]; present && g.holders == 0 && !g.accepted {
		g.deadline.Reset(Timeout)
		l.waiting.Add(g, invited, g.source)
	}
	var evicted *Guest
	if l.waiting.Len() > Capacity {
		evicted = l.waiting.Payer()
	}
	l.mu.Unlock()
	if evicted != nil {
		evicted.evict()
	}
}
