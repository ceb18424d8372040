package water

import (
	"errors"
	"time"
)

// maxStreak is how much a guest reads from one side while the other has input.
// WATER's own loop stays with a side until that says EAGAIN.
const maxStreak = 2 * window

var (
	errFloodsNetwork = errors.New("it sent far more than it was given")
	errFloodsApp     = errors.New("it delivered far more than it received")
	errUnread        = errors.New("it goes on writing what nobody reads")
)

// lanes returns the lane that a descriptor reads from, and the one it writes to.
func (g *guest) lanes(fd uint32) (from, to *lane) {
	if fd == fdApp {
		return &g.up, &g.down
	}
	return &g.down, &g.up
}

// readable reports whether a read from an open stream would not wait.
func (g *guest) readable(fd uint32) bool {
	if fd == fdControl {
		// Modules obey at once, so asking earlier would lose what was written.
		return g.closed && g.up.in.Len() == 0
	}
	from, _ := g.lanes(fd)
	return from.readable()
}

func (g *guest) fdRead(args []uint64) errno {
	f := g.file(args[0])
	fd := uint32(args[0])
	switch {
	case f == nil || f.kind == kindFolder:
		return errnoBadFile
	case f.kind == kindConfig:
		f.offset += int64(g.scatter(args, g.config[min(f.offset, int64(len(g.config))):]))
		return 0
	case f.flags&flagNonblocking == 0:
		if waited := g.await(time.Time{}, func() bool { return g.readable(fd) }); waited {
			g.refuel(0)
		}
	case !g.readable(fd):
		return errnoAgain
	case g.mustYield(fd):
		g.streak = 0 // a guest that ignores the other side must still get on
		return errnoAgain
	}
	if fd == fdControl {
		g.scatter(args, []byte{0})
		return 0
	}
	from, _ := g.lanes(fd)
	if n := g.scatter(args, from.in.Bytes()); n > 0 {
		from.in.Next(n)
		from.room.Broadcast()
		if fd != g.lastFD {
			g.lastFD = fd
			g.streak = 0
		}
		if fd == fdNetwork {
			g.midMessage = true
		}
		g.streak = min(g.streak+n, maxStreak)
		g.refuel(0)
	}
	return 0
}

// mustYield reports whether it is the other side's turn. That never comes in the
// middle of a message from the network, where Lantern's modules lose their place.
func (g *guest) mustYield(fd uint32) bool {
	if fd == fdNetwork && g.midMessage {
		return false
	}
	_, other := g.lanes(fd)
	return fd == g.lastFD && g.streak >= maxStreak && other.readable()
}

// scatter completes a read with as much of b as fits.
func (g *guest) scatter(args []uint64, b []byte) (n int) {
	for i := uint32(0); i < uint32(args[2]) && n < len(b); i++ {
		n += copy(g.vector(args[1], i), b[n:])
	}
	g.in.Charge(int64(n / 8))
	le.PutUint32(g.in.Argument(args[3], 4), uint32(n))
	return n
}

// fdWrite takes all that it is given, and never waits.
func (g *guest) fdWrite(args []uint64) errno {
	fd := uint32(args[0])
	printing := fd == fdStdout || fd == fdStderr
	streaming := (fd == fdApp || fd == fdNetwork) && g.file(args[0]) != nil
	if !printing && !streaming {
		return errnoBadFile
	}
	var size int64
	for i := range uint32(args[2]) {
		size += int64(len(g.vector(args[1], i)))
	}
	switch {
	case printing:
		g.print(args)
	case size == 0, fd == fdApp && g.closed:
	default:
		g.emit(args, size)
		if fd == fdApp {
			g.midMessage = false
		}
	}
	le.PutUint32(g.in.Argument(args[3], 4), uint32(size))
	return 0
}

// print lets go of the lock, so that a slow log holds up no Close.
func (g *guest) print(args []uint64) {
	g.mu.Unlock()
	defer g.mu.Lock()
	for i := range uint32(args[2]) {
		g.in.Output(g.vector(args[1], i))
	}
}

// emit cannot drop what is over the budget, as from a stream that would be damage.
func (g *guest) emit(args []uint64, size int64) {
	_, to := g.lanes(uint32(args[0]))
	if size > maxUnread || to.budget.spend(size+headerSize) > 0 {
		if to == &g.up {
			g.in.Trap(errFloodsNetwork)
		}
		g.in.Trap(errFloodsApp)
	}
	if to.out.Len()+int(size) > maxUnread {
		g.in.Trap(errUnread)
	}
	// Fuel may run out below, so the output changes only at the end.
	to.out.Grow(lengthSize + int(size))
	b := to.out.AvailableBuffer()
	if to == &g.up {
		b = le.AppendUint32(b, uint32(size))
	}
	for i := range uint32(args[2]) {
		b = append(b, g.vector(args[1], i)...)
	}
	to.out.Write(b)
	to.filled.Broadcast()
}
