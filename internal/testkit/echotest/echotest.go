// Package echotest runs a listener that sends WireGuard's packets back, for
// tests of a transport.
package echotest

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// patience only turns a hang into a failure.
const patience = 30 * time.Second

type echo struct{ transport.Flow }

func (e echo) Deliver(packets [][]byte) { _ = e.Send(packets) }

func (echo) Closed() {}

// Serve runs l until the test ends, and returns its address. It accepts a flow
// at the first batch that starts like WireGuard.
func Serve(t testing.TB, l transport.Listener) string {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = l.Serve(func(flow transport.Flow, first [][]byte) transport.Receiver {
			if wire.Classify(first[0]) == wire.Junk {
				return nil
			}
			echo{flow}.Deliver(first)
			return echo{flow}
		})
	}()
	t.Cleanup(func() {
		l.Close()
		<-done
	})
	return l.Addr().String()
}

// A Client is a path to an echo.
type Client struct {
	transport.ObfuscatedTransport
	t       testing.TB
	packets chan []byte
	ended   chan error
}

// Dial connects to c's address, until the test ends.
func Dial(t testing.TB, c transport.Candidate) *Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	path, err := c.Connect(ctx, nil)
	if err != nil {
		t.Fatalf("dial: %v", err)
	}
	return Adopt(t, path)
}

// Adopt reads path until the test ends, and then closes it.
func Adopt(t testing.TB, path transport.ObfuscatedTransport) *Client {
	c := &Client{path, t, make(chan []byte, 1024), make(chan error, 1)}
	t.Cleanup(func() { path.Close() })
	go func() {
		c.ended <- path.Receive(func(packets [][]byte) {
			for _, p := range packets {
				c.packets <- bytes.Clone(p)
			}
		})
	}()
	return c
}

// Check sends a packet of each size in turn, and expects it back.
func (c *Client) Check(sizes ...int) {
	c.t.Helper()
	for _, size := range sizes {
		want := transporttest.Data(1, 1, size)
		if err := c.Send([][]byte{bytes.Clone(want)}); err != nil {
			c.t.Fatalf("Send: %v", err)
		}
		select {
		case got := <-c.packets:
			if !bytes.Equal(got, want) {
				c.t.Fatalf("sent %d bytes, and got %d others back", size, len(got))
			}
		case err := <-c.ended:
			c.t.Fatalf("Receive: %v", err)
		case <-time.After(patience):
			c.t.Fatalf("%d bytes did not come back", size)
		}
	}
}

// End waits for the path to end, and returns the reason.
func (c *Client) End() error {
	c.t.Helper()
	select {
	case err := <-c.ended:
		return err
	case <-time.After(patience):
		c.t.Fatal("the path did not end")
		return nil
	}
}
