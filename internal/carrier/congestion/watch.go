package congestion

const (
	// A repair comes so many rounds after the queue that explains it, at most.
	repairRounds = 3
	// So many rounds with repairs in a row that no queue explains are no accident.
	chanceRounds = 2
	// A radio's delays look like a queue. But at 2 Mbit/s, cubic itself causes only half as many.
	sampleRounds  = 32
	lossyEpisodes = 5
)

// A Watch looks for losses that are not congestion's.
type Watch struct {
	last        Reading
	queued      bool // in this round
	sinceQueue  int  // rounds
	unexplained int
	rounds      int // of this sample
	episodes    int // of repair, in this sample
	repairing   bool
}

// IsLossy reports whether the path has just shown that it loses packets by chance.
func (w *Watch) IsLossy(r Reading) bool {
	w.queued = w.queued || r.queue() > wantedQueue
	if r.At.Sub(w.last.At) < r.round() || r.IsNearby() {
		return false
	}
	w.sinceQueue++
	if w.queued {
		w.sinceQueue = 0
	}
	if w.rounds == sampleRounds {
		w.rounds = 0
		w.episodes = 0
	}
	w.rounds++
	repairing := r.Resent != w.last.Resent
	if repairing && !w.repairing {
		w.episodes++
	}
	w.repairing = repairing
	if repairing {
		w.unexplained++
		if w.sinceQueue < repairRounds {
			w.unexplained = 0
		}
	}
	w.last = r
	w.queued = false
	return w.unexplained >= chanceRounds || w.episodes >= lossyEpisodes
}
