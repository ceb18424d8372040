package ws

import (
	"bytes"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// A recordCounter cuts what is written into records, as TLS does.
type recordCounter struct {
	net.Conn
	got     []byte
	records int
}

func (c *recordCounter) Write(p []byte) (int, error) {
	c.got = append(c.got, p...)
	c.records += (len(p) + recordSize - 1) / recordSize
	return len(p), nil
}

func TestAMessageTakesTheFewestRecords(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for range 100 {
		message := make([]byte, random.IntN(5*recordSize))
		testenv.Must(source.Read(message))
		conn := new(recordCounter)
		filler := &recordFiller{Conn: conn}
		testenv.Check(t, filler.fill(func() error {
			for rest := message; len(rest) > 0; {
				rest = rest[testenv.Must(filler.Write(rest[:1+random.IntN(len(rest))])):]
			}
			return nil
		}))
		if want := (len(message) + recordSize - 1) / recordSize; conn.records != want || !bytes.Equal(conn.got, message) {
			t.Fatalf("%d bytes came as %d, in %d records", len(message), len(conn.got), conn.records)
		}
	}
}
