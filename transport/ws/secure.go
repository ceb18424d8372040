package ws

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"

	"github.com/wgmux/wgmux/internal/carrier/cover"
	"github.com/wgmux/wgmux/internal/carrier/renew"
	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
)

// secure sets up the listener's TLS, if it has any.
func (l *listener) secure(o ListenOptions) (err error) {
	switch {
	case o.NoTLS && o.CertFile+o.KeyFile+o.Cover+o.ACME != "":
		return errors.New("a certificate, a cover or ACME has no effect without TLS; use wss")
	case o.NoTLS:
		return nil
	case o.Cover != "" && o.Site+o.ACME != "":
		return errors.New("under a cover, nobody would see a site or a certificate from ACME; give one or the other")
	}
	if l.tls, err = tlsconf.Server(o.CertFile, o.KeyFile, o.Logger); err != nil {
		return err
	}
	l.tls.DynamicRecordSizingDisabled = true // it would split packets
	if o.Cover != "" {
		l.cover, err = cover.New(o.Cover, l.Gate, o.Logger)
	} else if o.ACME != "" {
		l.renewer, err = renew.New(o.ACME, o.CertFile, l.tls, o.Logger)
	}
	return err
}

func (l *listener) serveTLS(server *http.Server) error {
	if l.cover != nil {
		return server.ServeTLS(l.cover.Guard(l.port), "", "")
	}
	if l.renewer != nil {
		var renewing sync.WaitGroup
		defer renewing.Wait()
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		renewing.Go(func() { l.renewer.Run(ctx) })
	}
	return server.ServeTLS(l.port, "", "")
}

// bottom returns the socket under TLS and a cover.
func bottom(conn net.Conn) net.Conn {
	if layer, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return bottom(layer.NetConn())
	}
	return conn
}
