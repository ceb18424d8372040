package ws

import (
	"net"
	"sync"
)

// A recordFiller lies between a WebSocket, which writes a message in pieces, and
// TLS, which would make a record of each. Full records take fewer seals, and
// fewer reads at the other end.
type recordFiller struct {
	net.Conn
	mu   sync.Mutex
	held *[]byte // nil unless a message is being written
}

const recordSize = 16 << 10

// records are borrowed, so that an idle connection holds none.
var records = sync.Pool{New: func() any {
	record := make([]byte, 0, recordSize)
	return &record
}}

func (f *recordFiller) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.held == nil {
		return f.Conn.Write(p)
	}
	fits := min(len(p), recordSize-len(*f.held))
	*f.held = append(*f.held, p[:fits]...)
	if fits == len(p) {
		return len(p), nil
	}
	if err := f.flush(); err != nil {
		return 0, err
	}
	rest := p[fits:]
	whole := len(rest) - len(rest)%recordSize // these need no copy
	*f.held = append(*f.held, rest[whole:]...)
	_, err := f.Conn.Write(rest[:whole])
	return len(p), err
}

// fill joins what is written during write.
func (f *recordFiller) fill(write func() error) error {
	f.mu.Lock()
	f.held = records.Get().(*[]byte)
	f.mu.Unlock()
	err := write()
	f.mu.Lock()
	defer f.mu.Unlock()
	if flushErr := f.flush(); err == nil {
		err = flushErr
	}
	records.Put(f.held)
	f.held = nil
	return err
}

func (f *recordFiller) flush() error {
	_, err := f.Conn.Write(*f.held)
	*f.held = (*f.held)[:0]
	return err
}
