package relay

import (
	"github.com/wgmux/wgmux/internal/carrier/secrets"
	"github.com/wgmux/wgmux/internal/session/control"
)

// A secret is one of the relay's, with its box.
type secret = secrets.Entry[*control.Box]

// open returns a control message, and the secret that it is sealed under or
// nil. A session's flow is tried with one secret, however many there are.
func (f *flow) open(p []byte) (control.Message, *secret) {
	candidates := f.relay.secrets.All()
	if own := f.secret.Load(); own != nil {
		candidates = []*secret{own}
	}
	var spare []byte
	for i, s := range candidates {
		attempt := p
		if i < len(candidates)-1 { // Open overwrites it
			spare = append(spare[:0], p...)
			attempt = spare
		}
		if m, ok := s.Value.Open(attempt); ok {
			return m, s
		}
	}
	return control.Message{}, nil
}

func (s *session) seal(m control.Message, size int) []byte { return s.secret.Value.Seal(m, size) }
