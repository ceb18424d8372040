package meter

import (
	"errors"
	"time"
)

// The compiler cannot be interrupted, and its work grows with products of a
// function's size, branches and locals: 69 KB of code took it 75 s. So a module
// is refused by an estimate. Each term is the worst shape that was measured on
// wazero 1.12, which is no proof that none is worse. Real code takes a small
// part of its estimate.
const (
	maxCompileTime   = time.Minute // for the module
	maxCompileMemory = 768 << 20   // for a function
)

// addEffort adds a function to the estimate.
func (m *module) addEffort(f *function) error {
	// Floats cannot overflow.
	size := float64(f.size)
	edges := float64(f.edges)
	locals := float64(f.locals)
	if 5000*size+edges*(3*size+14*edges+400*locals)+200*float64(f.calls*m.globals) > maxCompileMemory {
		return errors.New("it is too complex to compile in bounded memory; split it")
	}
	nanoseconds := 12000*size + edges*(25*size+25*edges+1000*locals+10*edges*locals) + 200*float64(f.calls*m.globals)
	m.effort += time.Duration(nanoseconds)
	if m.effort > maxCompileTime {
		return errors.New("the module is too complex to compile in bounded time")
	}
	return nil
}
