package wgstack

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/netip"
)

const echoPort = 7

// Close stops the device and the echo service.
func (h *Host) Close() {
	if h.echo != nil {
		h.echo.Close()
	}
	h.Device.Close()
}

func (h *Host) serveEcho() error {
	l, err := h.Net.ListenTCPAddrPort(netip.AddrPortFrom(h.Addr, echoPort))
	if err != nil {
		return err
	}
	h.echo = l
	go func() {
		for {
			c, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer c.Close()
				_, _ = io.Copy(c, c) // the client checks the result
			}()
		}
	}()
	return nil
}

// An Echo is a TCP connection, through the tunnel, to a server's echo service.
type Echo struct{ net.Conn }

// DialEcho connects. The connection is closed when ctx ends.
func (h *Host) DialEcho(ctx context.Context, server Identity) (Echo, error) {
	c, err := h.Net.DialContextTCPAddrPort(ctx, netip.AddrPortFrom(server.Addr, echoPort))
	if err != nil {
		return Echo{}, fmt.Errorf("connecting through the tunnel: %w", err)
	}
	context.AfterFunc(ctx, func() { c.Close() })
	return Echo{c}, nil
}

// Exchange sends size random bytes, and checks that they come back.
func (e Echo) Exchange(size int) error {
	sent := make([]byte, size)
	got := make([]byte, size)
	rand.Read(sent)
	go func() { _, _ = e.Write(sent) }() // a failure shows in the read
	if n, err := io.ReadFull(e, got); err != nil {
		return fmt.Errorf("%d of %d bytes came back: %w", n, size, err)
	}
	if !bytes.Equal(sent, got) {
		return fmt.Errorf("%d bytes came back changed", size)
	}
	return nil
}

// Echo is one exchange on a connection of its own.
func (h *Host) Echo(ctx context.Context, server Identity, size int) error {
	e, err := h.DialEcho(ctx, server)
	if err != nil {
		return err
	}
	defer e.Close()
	return e.Exchange(size)
}
