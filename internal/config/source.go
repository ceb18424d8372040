package config

import (
	"cmp"
	"crypto/sha256"
	"io"
	"os"
	"slices"

	"github.com/wgmux/wgmux/transport"
)

// A Source is what a listener is made from. While it stays equal, the listener
// need not be opened again.
type Source struct {
	URL   string // may hold secrets
	Name  string // that of its [Listener]
	Ports Ports
	// HTTP3 is set for a wss listener that has a quic one on the same port.
	HTTP3 bool

	module, config [sha256.Size]byte
	serverKey      transport.Key
	bySecret       bool // the secrets themselves change in place
}

// Sources reads the modules and configurations that listening URLs name. It leaves a missing one
// for [Env.Listen] to explain.
func (e *Env) Sources(urls []string) ([]Source, error) {
	var all []Source
	for i, raw := range urls {
		l, err := parseURL(raw)
		if err != nil {
			return nil, numbered(urls, i, err)
		}
		s := Source{URL: raw, Name: cmp.Or(l.name, l.String()), Ports: l.ports, module: fileSum(l.params.Get("module"))}
		s.HTTP3 = l.listensAs() == "wss" && slices.ContainsFunc(urls, func(other string) bool {
			twin, err := parseURL(other)
			return err == nil && twin.scheme == "quic" && twin.ports.contains(l.ports)
		})
		switch l.scheme {
		case "water":
			s.config = fileSum(l.params.Get("config"))
		case "lwo1", "lwo2", "awg":
			s.serverKey = e.ServerKey
		case "veil", "ws", "wss", "http", "https", "quic":
			s.bySecret = e.Secret != transport.Secret{} && !l.params.Has("token")
		}
		all = append(all, s)
	}
	return all, nil
}

// fileSum returns zero for a file that cannot be read.
func fileSum(path string) (sum [sha256.Size]byte) {
	f, err := os.Open(path)
	if err != nil {
		return sum
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(f, 64<<20)); err == nil { // far above any module
		hash.Sum(sum[:0])
	}
	return sum
}

func sameFile(a, b string) bool {
	if a == b {
		return true
	}
	return a != "" && b != "" && fileSum(a) == fileSum(b)
}

// Fresh returns an Env with e's settings, which reads each module anew and is
// closed by itself.
func (e *Env) Fresh() *Env {
	fresh := *e
	fresh.loaded = modules{}
	return &fresh
}
