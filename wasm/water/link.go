package water

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// window is how much waits on each side of an instance, in each direction.
	window = 32 << 10
	// maxUnread is for an instance that goes on writing without reading.
	maxUnread = 1 << 20
	// lengthSize precedes each write in the queue for the network, since where
	// a module cuts its stream may be part of its disguise.
	lengthSize = 4
)

// A lane is one direction through an instance.
//
// WATER's modules lose data after a short write, and a write that waits would
// deadlock two of them that both have much to send. So a write is always taken
// whole, and it is the lane's input that is held back while its output is full.
type lane struct {
	in, out bytes.Buffer
	eof     bool      // nothing more comes in
	room    sync.Cond // in has shrunk
	filled  sync.Cond // out has grown
	budget  budget
}

func (l *lane) readable() bool { return l.out.Len() < window && (l.in.Len() > 0 || l.eof) }

// A link is what the application, an instance and the socket share.
type link struct {
	ctx    context.Context // ends at abort
	cancel context.CancelFunc

	mu       sync.Mutex
	up, down lane      // from the application, and from the network
	news     sync.Cond // for the instance
	time     budget
	socket   net.Conn
	broken   error // the socket's first error, other than EOF
	ended    error // why the instance has ended, or must

	pumps sync.WaitGroup
}

func newLink(ctx context.Context) *link {
	l := &link{time: timeBudget()}
	l.ctx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	l.up.budget = trafficBudget()
	l.down.budget = trafficBudget()
	for _, c := range l.conds() {
		c.L = &l.mu
	}
	return l
}

func (l *link) conds() []*sync.Cond {
	return []*sync.Cond{&l.news, &l.up.room, &l.up.filled, &l.down.room, &l.down.filled}
}

func (l *link) wakeAll() {
	for _, c := range l.conds() {
		c.Broadcast()
	}
}

// wait is c.Wait, which also returns at the deadline unless that is zero.
func wait(c *sync.Cond, deadline time.Time) {
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), func() {
			c.L.Lock()
			defer c.L.Unlock()
			c.Broadcast()
		}).Stop()
	}
	c.Wait()
}

func passed(deadline time.Time) bool { return !deadline.IsZero() && time.Until(deadline) <= 0 }

// feed gives the instance bytes, and the budget to deal with them.
func (l *link) feed(to *lane, b []byte) {
	to.in.Write(b)
	size := int64(len(b) + headerSize)
	to.budget.earn(multiple * size)
	l.time.earn(timePerInput + timePerByte*size)
	if to == &l.down {
		l.up.budget.earn(size / replyShare)
	}
	l.news.Signal()
}

// take removes output, which may let the instance read again.
func (l *link) take(from *lane, b []byte) int {
	if from.out.Len() >= window {
		l.news.Signal()
	}
	n, _ := from.out.Read(b)
	return n
}

// end stops the instance at its next host call. What it has written is still
// sent. The first reason is the one that counts, and is returned.
func (l *link) end(reason error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = cmp.Or(l.ended, reason)
	l.wakeAll()
	return l.ended
}

// abort is end, and also closes the socket.
func (l *link) abort(reason error) {
	_ = l.end(reason)
	l.cancel()
	l.mu.Lock()
	socket := l.socket
	l.mu.Unlock()
	if socket != nil {
		socket.Close()
	}
}

// attach takes the socket over, and starts moving its bytes.
func (l *link) attach(socket net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.socket = socket
	l.pumps.Go(func() { l.receive(socket) })
	l.pumps.Go(func() {
		defer socket.Close()
		l.send(socket)
	})
}

func (l *link) receive(socket net.Conn) {
	buffer := make([]byte, window)
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.ended == nil && !l.down.eof {
		if l.down.in.Len() >= window {
			l.down.room.Wait()
			continue
		}
		l.mu.Unlock()
		n, err := socket.Read(buffer)
		l.mu.Lock()
		if n > 0 {
			l.feed(&l.down, buffer[:n])
		}
		l.down.eof = err != nil
		if l.down.eof && !errors.Is(err, io.EOF) {
			l.broken = cmp.Or(l.broken, err)
		}
	}
	l.news.Signal()
}

// send goes on after an error, so that the instance gets to what was received.
func (l *link) send(socket net.Conn) {
	var chunk []byte
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.ended == nil || l.up.out.Len() > 0 {
		if l.up.out.Len() == 0 {
			l.up.filled.Wait()
			continue
		}
		size := lengthSize + int(binary.LittleEndian.Uint32(l.up.out.Bytes()))
		if size > len(chunk) {
			chunk = make([]byte, 2*size)
		}
		l.take(&l.up, chunk[:size])
		l.mu.Unlock()
		_, err := socket.Write(chunk[lengthSize:size])
		l.mu.Lock()
		l.broken = cmp.Or(l.broken, err)
	}
}
