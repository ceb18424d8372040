package server

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
)

// A listener is one --listen URL. Its Env holds its module and no other, so
// that it can go alone.
type listener struct {
	config.Source
	env  *config.Env
	mark uint32

	open config.Listener
	stop func() // nil while it is closed
}

// listeners are a relay's, and can change while it runs. Sessions belong to
// the relay, so a client whose listener goes just moves to another.
type listeners struct {
	relay  *relay.Relay
	failed chan error // takes the first that breaks
	mark   uint32
	all    []*listener
}

// listen binds l's port. Nothing is read there until serve.
func (l *listener) listen() error {
	l.env.HTTP3 = l.HTTP3
	opened, err := l.env.Listen(l.URL)
	if err != nil {
		return err
	}
	if err := setMark(opened.Listener, l.mark); err != nil {
		opened.Close()
		return fmt.Errorf("%s: %w", opened.Name, err)
	}
	l.open = opened
	l.stop = func() { opened.Close() }
	return nil
}

// setSecrets also notes them for the day that l is opened again.
func (l *listener) setSecrets(from *config.Env) {
	l.env.Secret = from.Secret
	l.env.MoreSecrets = from.MoreSecrets
	if user, ok := l.open.Listener.(transport.SecretUser); ok {
		user.SetSecrets(from.Secrets())
	}
}

func (l *listener) close() {
	if l.stop != nil {
		l.stop()
		l.stop = nil
	}
}

func (s *listeners) serve(l *listener) {
	var closing atomic.Bool
	open := l.open
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := s.relay.Serve(open.Listener)
		if !closing.Load() {
			s.fail(fmt.Errorf("%s: %w", open.Name, err))
		}
	}()
	l.stop = func() {
		closing.Store(true)
		open.Close()
		<-done // so that the port is free
	}
}

func (s *listeners) fail(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

// set makes sources the listeners, or fails and leaves the old ones. It calls
// ready once nothing can fail, before a new listener answers anyone.
func (s *listeners) set(env *config.Env, sources []config.Source, ready func()) (added []*listener, err error) {
	var next []*listener
	leaving := slices.Clone(s.all)
	for _, source := range sources {
		if i := slices.IndexFunc(leaving, func(l *listener) bool { return l.Source == source }); i >= 0 {
			next = append(next, leaving[i])
			leaving = slices.Delete(leaving, i, i+1)
		} else {
			l := &listener{Source: source, env: env.Fresh(), mark: s.mark}
			next = append(next, l)
			added = append(added, l)
		}
	}
	if err := bind(added, leaving); err != nil {
		discard(added)
		s.reopen(leaving)
		return nil, err
	}
	for _, l := range next {
		l.setSecrets(env)
	}
	ready()
	for _, l := range added {
		s.serve(l)
	}
	discard(leaving)
	s.all = next
	return added, nil
}

// bind takes ports from leaving listeners last. By then every module has been
// compiled and every setting checked, so the gap is short and seldom in vain.
func bind(added, leaving []*listener) error {
	var heirs []*listener
	for _, l := range added {
		err := l.listen()
		if daemon.IsPortError(err) && slices.ContainsFunc(leaving, func(old *listener) bool { return old.Ports.Overlaps(l.Ports) }) {
			heirs = append(heirs, l)
		} else if err != nil {
			return err
		}
	}
	for _, l := range heirs {
		for _, old := range leaving {
			if old.Ports.Overlaps(l.Ports) {
				old.close()
			}
		}
		if err := l.listen(); err != nil {
			return err
		}
	}
	return nil
}

// reopen brings back those that gave up their ports in vain.
func (s *listeners) reopen(all []*listener) {
	for _, l := range all {
		if l.stop != nil {
			continue
		}
		if err := l.listen(); err != nil {
			s.fail(err)
		} else {
			s.serve(l)
		}
	}
}

func discard(all []*listener) {
	for _, l := range all {
		l.close()
		l.env.Close()
	}
}
