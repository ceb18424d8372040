package ws

import (
	"net"
	"sync"
)

// A recordFiller lies between a client's WebSocket, which writes a message
// 4 KiB at a time, and TLS, which would make a record of each piece. Full
// records take a quarter of the seals, and of the reads at the other end.
type recordFiller struct {
	net.Conn
	mu      sync.Mutex
	holding bool
	held    []byte
}

const recordSize = 16 << 10

func (f *recordFiller) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.holding {
		return f.Conn.Write(p)
	}
	f.held = append(f.held, p...)
	if len(f.held) < recordSize {
		return len(p), nil
	}
	return len(p), f.flush()
}

// fill joins what is written during write.
func (f *recordFiller) fill(write func() error) error {
	f.mu.Lock()
	f.holding = true
	f.mu.Unlock()
	err := write()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.holding = false
	if err != nil {
		return err
	}
	return f.flush()
}

func (f *recordFiller) flush() error {
	_, err := f.Conn.Write(f.held)
	f.held = f.held[:0]
	return err
}

// filledMessages are those of a WebSocket on a recordFiller.
type filledMessages struct {
	*messages
	filler *recordFiller
}

func (m filledMessages) Write(p []byte) (n int, err error) {
	err = m.filler.fill(func() (err error) {
		n, err = m.messages.Write(p)
		return err
	})
	return n, err
}
