//go:build !plainudp

package udpio

import (
	"cmp"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A poller reads the sockets of one epoll instance, for which it waits as Go
// does for any socket. Each round takes one batch from each that has any.
type poller struct {
	epoll   *os.File
	raw     syscall.RawConn
	running *sync.WaitGroup

	mu      sync.Mutex
	members map[int32]*member // by descriptor
}

// A member is a socket in a pool.
type member struct {
	conn    *Conn
	poller  *poller
	fd      int32
	want    int // see inbox.nextRead
	deliver func(Peer, [][]byte)
	ended   func(error)
}

func newPoller(running *sync.WaitGroup) (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	_ = unix.SetNonblock(fd, true) // fails only for a bad descriptor
	p := &poller{epoll: os.NewFile(uintptr(fd), "epoll"), running: running, members: map[int32]*member{}}
	p.raw, _ = p.epoll.SyscallConn() // and this for a nil file
	return p, nil
}

func (p *poller) add(c *Conn, deliver func(Peer, [][]byte), ended func(error)) error {
	m := &member{conn: c, poller: p, want: fewSlots, deliver: deliver, ended: ended}
	if err := c.raw.Control(func(fd uintptr) { m.fd = int32(fd) }); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.control(unix.EPOLL_CTL_ADD, m.fd); err != nil {
		return err
	}
	p.members[m.fd] = m
	p.running.Add(1)
	c.member.Store(m)
	return nil
}

func (p *poller) control(op int, fd int32) error {
	var refusal error
	closed := p.raw.Control(func(epoll uintptr) {
		refusal = unix.EpollCtl(int(epoll), op, int(fd), &unix.EpollEvent{Events: unix.EPOLLIN, Fd: fd})
	})
	return cmp.Or(closed, os.NewSyscallError("epoll_ctl", refusal))
}

func (p *poller) run() {
	var events [64]unix.EpollEvent
	var ready int
	wait := func(epoll uintptr) bool {
		ready = readyNow(epoll, events[:])
		return ready > 0
	}
	var r reader
	read := func(fd uintptr) { r.read(fd) }
	for p.raw.Read(wait) == nil {
		for _, event := range events[:ready] {
			p.mu.Lock()
			m := p.members[event.Fd]
			p.mu.Unlock()
			if m == nil {
				continue
			}
			r.want = m.want
			err := m.conn.raw.Control(read)
			if err == nil {
				err = m.conn.handOver(&r, m.deliver)
			}
			m.want = r.want
			if err != nil {
				m.conn.leavePool(err)
			}
		}
	}
	p.epoll.Close() // so that nobody joins a poller that has failed
	p.mu.Lock()
	left := slices.Collect(maps.Values(p.members))
	p.mu.Unlock()
	for _, m := range left {
		m.conn.leavePool(net.ErrClosed)
	}
}

// leavePool must come before the descriptor is closed, which frees its number.
func (c *Conn) leavePool(reason error) {
	m := c.member.Load()
	if m == nil {
		return
	}
	p := m.poller
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.members[m.fd] != m {
		return
	}
	delete(p.members, m.fd)
	_ = p.control(unix.EPOLL_CTL_DEL, m.fd) // the pool may be closed
	go func() {
		defer p.running.Done()
		m.ended(reason)
	}()
}
