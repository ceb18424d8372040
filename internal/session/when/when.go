// Package when lets a rule be written as the time at which it fires. Such a rule
// sets no timer: its caller acts if the time has come, and else sleeps until then.
//
// The zero time stands for a rule that does not fire, and for an event that has
// not happened.
package when

import "time"

// Never returns the time of a rule that does not fire.
func Never() time.Time { return time.Time{} }

// AtOnce returns a time that has always come.
func AtOnce() time.Time { return time.Time{}.Add(1) }

// If returns t if the condition holds, and else Never.
func If(condition bool, t time.Time) time.Time {
	if !condition {
		return Never()
	}
	return t
}

// After returns d past an event, or Never if that has not happened.
func After(event time.Time, d time.Duration) time.Time {
	return If(!event.IsZero(), event.Add(d))
}

// NotBefore returns d past an event, or AtOnce if that has not happened.
func NotBefore(event time.Time, d time.Duration) time.Time {
	if event.IsZero() {
		return AtOnce()
	}
	return event.Add(d)
}

// Any returns when the first of the times comes.
func Any(times ...time.Time) time.Time {
	first := Never()
	for _, t := range times {
		if first.IsZero() || (!t.IsZero() && t.Before(first)) {
			first = t
		}
	}
	return first
}

// All returns when the last of the times comes.
func All(times ...time.Time) time.Time {
	last := AtOnce()
	for _, t := range times {
		if t.IsZero() {
			return Never()
		}
		last = Latest(last, t)
	}
	return last
}

// Latest returns the later of two events, of which neither need have happened.
func Latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Come reports whether t has come.
func Come(t, now time.Time) bool { return !t.IsZero() && !t.After(now) }

// Within reports whether an event happened less than d ago.
func Within(event time.Time, d time.Duration, now time.Time) bool {
	return !event.IsZero() && now.Sub(event) < d
}
