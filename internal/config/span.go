package config

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"syscall"

	"github.com/wgmux/wgmux/transport"
)

// maxSpan bounds a listener's range, since each port has sockets and limits of its own.
const maxSpan = 256

// A span is one listener for each port of a range. A redirect in the kernel would
// save sockets, but needs root and Linux, and takes the ports from whoever has them.
type span []transport.Listener

// listenOnRange opens all of l's ports, or none.
func (e *Env) listenOnRange(l *location) (transport.Listener, error) {
	if l.ports.Last-l.ports.First >= maxSpan {
		return nil, fmt.Errorf("a listener takes at most %d ports; give a narrower range", maxSpan)
	}
	if l.params.Has("acme") {
		return nil, errors.New("acme= takes one port; give the range a listener of its own, with the same cert= and key=")
	}
	if l.params.Has("cover") {
		return nil, errors.New("cover= takes one port, since a hello could be replayed to another")
	}
	var all span
	for offset := range l.ports.Last - l.ports.First + 1 {
		one := *l
		one.ports = Ports{l.ports.First + offset, l.ports.First + offset}
		one.params = maps.Clone(l.params)
		listener, err := schemes[l.scheme].listen(e, &one)
		if err != nil {
			all.Close()
			return nil, err
		}
		all = append(all, listener)
	}
	return all, nil
}

func (s span) Serve(accept transport.Acceptor) error {
	ended := make(chan error)
	for _, l := range s {
		go func() { ended <- l.Serve(accept) }()
	}
	err := <-ended
	s.Close()
	for range s[1:] {
		<-ended
	}
	return err
}

func (s span) Addr() netip.AddrPort { return s[0].Addr() }

func (s span) Close() (err error) {
	for _, l := range s {
		err = errors.Join(err, l.Close())
	}
	return err
}

// Sockets serves [transport.SocketOwner].
func (s span) Sockets() (all []syscall.Conn) {
	for _, l := range s {
		if owner, ok := l.(transport.SocketOwner); ok {
			all = append(all, owner.Sockets()...)
		}
	}
	return all
}

// SetSecrets serves [transport.SecretUser].
func (s span) SetSecrets(secrets []transport.Secret) {
	for _, l := range s {
		if user, ok := l.(transport.SecretUser); ok {
			user.SetSecrets(secrets)
		}
	}
}

// Rejected serves [transport.RejectCounter].
func (s span) Rejected() (total uint64) {
	for _, l := range s {
		if counter, ok := l.(transport.RejectCounter); ok {
			total += counter.Rejected()
		}
	}
	return total
}
