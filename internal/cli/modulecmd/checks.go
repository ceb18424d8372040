package modulecmd

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// fullSize is a data packet at WireGuard's usual MTU.
const fullSize = 1452

// A checker is a client, a tap and an echo.
type checker struct {
	client
	tap    *tap
	relay  transport.Listener
	echoed chan []byte
}

// checkCorrectness stops at the first failure, as the later checks need a working path.
func checkCorrectness(ctx context.Context, out io.Writer, s subject) error {
	c := &checker{echoed: make(chan []byte, 1024)}
	var err error
	if c.relay, err = s.serveEcho(); err != nil {
		return err
	}
	defer c.relay.Close()
	if c.tap, err = newTap(c.relay.Addr()); err != nil {
		return err
	}
	defer c.tap.conn.Close()
	if c.client, err = s.dial(ctx, c.tap.addr(), c.deliver); err != nil {
		return err
	}
	defer c.Close()

	for _, check := range []struct {
		name string
		run  func() (string, error)
	}{{"packets", c.packets}, {"batches", c.batches}, {"overhead", c.overhead}, {"junk", c.junk}} {
		result, err := check.run()
		if err != nil {
			report(out, "FAIL", check.name, "%v", err)
			return errors.New("the module failed a check")
		}
		report(out, "ok", check.name, "%s", result)
	}
	return nil
}

func (c *checker) deliver(packets [][]byte) {
	for _, p := range packets {
		select {
		case c.echoed <- bytes.Clone(p):
		default:
		}
	}
}

// packet returns random bytes in the shape of a WireGuard message.
func packet(kind wire.Kind, size int) []byte {
	p := make([]byte, size)
	rand.Read(p[4:])
	p[0] = byte(kind)
	p[wire.HeaderSize-1] = 0
	if kind == wire.Control {
		p[0] = byte(wire.Data)
		p[wire.HeaderSize-1] = 0x80
	}
	return p
}

// cross checks that a batch comes back from the echo, in any order.
func (c *checker) cross(want ...[]byte) error {
	var batch [][]byte
	for _, p := range want {
		batch = append(batch, bytes.Clone(p))
	}
	if err := c.Send(batch); err != nil {
		return err
	}
	for len(want) > 0 {
		got, err := await(c.client, c.echoed)
		if err != nil {
			return fmt.Errorf("at %d bytes: %w", len(want[0]), err)
		}
		i := slices.IndexFunc(want, func(p []byte) bool { return bytes.Equal(p, got) })
		if i < 0 {
			return fmt.Errorf("%d bytes went in, and %d others came out", len(want[0]), len(got))
		}
		want = slices.Delete(want, i, i+1)
	}
	return nil
}

func (c *checker) packets() (string, error) {
	all := [][]byte{
		packet(wire.Initiation, wire.InitiationSize), packet(wire.Response, wire.ResponseSize),
		packet(wire.Cookie, wire.CookieSize), packet(wire.Control, 1150),
	}
	for size := wire.KeepaliveSize; size <= fullSize; size++ {
		all = append(all, packet(wire.Data, size))
	}
	for _, p := range all {
		if err := c.cross(p); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("every kind, and every size from %d to %d bytes, crosses both ways", wire.KeepaliveSize, fullSize), nil
}

func (c *checker) batches() (string, error) {
	const most = 64
	for n := 2; n <= most; n *= 2 {
		var batch [][]byte
		for range n {
			batch = append(batch, packet(wire.Data, fullSize))
		}
		if err := c.cross(batch...); err != nil {
			return "", fmt.Errorf("in a batch of %d, %w", n, err)
		}
	}
	return fmt.Sprintf("up to %d full packets at once", most), nil
}

// overhead takes the largest datagram so far, which covers padding at random.
func (c *checker) overhead() (string, error) {
	measured := max(0, int(c.tap.largest.Load())-fullSize)
	result := fmt.Sprintf("%d bytes declared, %d measured", c.Overhead(), measured)
	if measured > c.Overhead() {
		return "", errors.New(result + "; full packets would be fragmented")
	}
	return result, nil
}

// junk sends what a prober would: a real datagram cut short, and noise. A relay
// that this crashes loses the packets that follow.
func (c *checker) junk() (string, error) {
	stranger, err := net.Dial("udp", c.relay.Addr().String())
	if err != nil {
		return "", err
	}
	defer stranger.Close()
	const longest = 200
	genuine := *c.tap.last.Load()
	for size := range longest {
		noise := make([]byte, size)
		rand.Read(noise)
		for _, datagram := range [][]byte{noise, genuine[:min(size, len(genuine))]} {
			if _, err := stranger.Write(datagram); err != nil {
				return "", err
			}
		}
		if err := c.cross(packet(wire.Data, fullSize)); err != nil {
			return "", fmt.Errorf("after junk of %d bytes, the relay stopped working: %w", size, err)
		}
	}
	return fmt.Sprintf("the relay works on through %d random and truncated datagrams", 2*longest), nil
}
