// Package config turns URLs into transports. It has the one table of schemes.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strconv"

	"github.com/wgmux/wgmux/transport"
)

// Env is what transports need besides their URL.
type Env struct {
	ServerKey   transport.Key
	ClientKeys  []transport.Key // a client has one
	Secret      transport.Secret
	MoreSecrets []transport.Secret // that a relay takes beside Secret
	PathMTU     int
	HTTP3       bool // from the [Source] of the listener that this is for
	Modules     ModuleOptions
	Logger      *slog.Logger

	loaded modules
}

// Close releases the modules that URLs have loaded.
func (e *Env) Close() { e.loaded.close() }

// Secrets returns all that a relay takes.
func (e *Env) Secrets() []transport.Secret {
	if e.Secret == (transport.Secret{}) {
		return nil
	}
	return append([]transport.Secret{e.Secret}, e.MoreSecrets...)
}

// Candidates returns a candidate for each URL, under a name of its own.
func (e *Env) Candidates(urls []string) ([]transport.Candidate, error) {
	var all []transport.Candidate
	for i, raw := range urls {
		l, err := parseURL(raw)
		if err != nil {
			return nil, numbered(urls, i, err)
		}
		c, err := e.candidate(l)
		if err != nil {
			return nil, fmt.Errorf("%v: %w", l, err)
		}
		taken := func(other transport.Candidate) bool { return other.Name == c.Name }
		if l.name != "" && slices.ContainsFunc(all, taken) {
			return nil, fmt.Errorf("%v: another candidate is named %q; change one", l, l.name)
		}
		for slices.ContainsFunc(all, taken) {
			c.Name += fmt.Sprintf("#%d", i+1)
		}
		all = append(all, c)
	}
	return all, nil
}

// numbered says which URL is meant, when it is too broken to show safely.
func numbered(urls []string, i int, err error) error {
	if len(urls) == 1 {
		return err
	}
	return fmt.Errorf("URL %d of %d: %w", i+1, len(urls), err)
}

func (e *Env) candidate(l *location) (c transport.Candidate, err error) {
	s := schemes[l.scheme]
	known := slices.Concat(s.client, []string{"dev", "control", "priority"})
	if l.scheme == "ss" {
		if err := e.dropForeignParameters(l, known); err != nil {
			return c, err
		}
	}
	if !s.open {
		if err := l.only(known); err != nil {
			return c, err
		}
	}
	device := l.take("dev")
	control := l.take("control")
	priority, err := strconv.ParseUint(cmp.Or(l.take("priority"), "0"), 10, 8)
	switch {
	case l.host == "":
		return c, errors.New("the host is missing; give the server's address")
	case err != nil:
		return c, errors.New("priority must be a number from 0, the best, to 255")
	case control != "" && control != "on" && control != "off":
		return c, errors.New("control must be on or off")
	case control != "off":
		e.defaultToken(s, l)
	}
	if c, err = s.candidate(e, l); err != nil {
		return c, err
	}
	c.Name = l.String()
	c.LastPort = l.ports.lastPort()
	c.Device = device
	c.NoControl = control == "off"
	c.Priority = int(priority)
	if device != "" {
		c.Name += "?dev=" + url.QueryEscape(device)
	}
	c.Name = cmp.Or(l.name, c.Name)
	return c, nil
}

// A Listener is a transport's listener, with its name.
type Listener struct {
	transport.Listener
	Name string
}

// Listen opens the listener of a URL.
func (e *Env) Listen(raw string) (Listener, error) {
	l, err := parseURL(raw)
	if err != nil {
		return Listener{}, err
	}
	listener, err := e.listen(l)
	if err != nil {
		return Listener{}, fmt.Errorf("%v: %w", l, err)
	}
	return Listener{listener, cmp.Or(l.name, l.String())}, nil
}

func (e *Env) listen(l *location) (transport.Listener, error) {
	s := schemes[l.scheme]
	if !s.open {
		if err := l.only(s.server); err != nil {
			return nil, err
		}
	}
	if l.ports.isRange() {
		return e.listenOnRange(l)
	}
	return s.listen(e, l)
}
