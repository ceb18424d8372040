package server

import (
	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/transport"
)

// A census is what status needs of a server. It never changes, so status does
// not wait for a reload.
type census struct {
	listeners   []config.Listener
	offers      []string
	secrets     []transport.Secret
	secretFiles []string
}

func (s *server) takeCensus() {
	if s.settings == nil {
		return
	}
	c := &census{offers: s.offers, secrets: s.settings.env.Secrets(), secretFiles: s.settings.SecretFiles}
	for _, l := range s.all {
		c.listeners = append(c.listeners, l.open)
	}
	s.shown.Store(c)
}

func (s *server) report() admin.Report {
	c := s.shown.Load()
	d := admin.RelayDetails{Offers: c.offers, Rejected: map[string]uint64{}, Stats: s.relay.Stats()}
	for _, l := range c.listeners {
		d.Listeners = append(d.Listeners, l.Name)
		if counter, ok := l.Listener.(transport.RejectCounter); ok {
			d.Rejected[l.Name] += counter.Rejected()
		}
	}
	for i, secret := range c.secrets {
		d.Secrets = append(d.Secrets, admin.SecretReport{File: c.secretFiles[i], Sessions: s.relay.Sessions(secret)})
	}
	return admin.RelayReport(d)
}
