package proxy

import (
	"errors"
	"fmt"
	"net"
	"strings"

	socks "golang.org/x/net/proxy"
)

// open is a dialer whose connection is made already.
type open struct{ conn net.Conn }

func (o open) Dial(string, string) (net.Conn, error) { return o.conn, nil }

// askSOCKS sends CONNECT (RFC 1928), with a password if there is one (RFC 1929).
func (p *Proxy) askSOCKS(conn net.Conn, target string) error {
	var auth *socks.Auth
	if p.user != "" {
		auth = &socks.Auth{User: p.user, Password: p.password}
	}
	dialer, err := socks.SOCKS5("tcp", p.address, auth, open{conn})
	if err != nil {
		return err
	}
	_, err = dialer.Dial("tcp", target)
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return p.explainSOCKS(op.Err)
	}
	return err
}

// explainSOCKS goes by the library's wording, since its errors have no types.
func (p *Proxy) explainSOCKS(err error) error {
	if hungUp(err) {
		return errors.New("it closed the connection without an answer; it may not serve this machine, or be an http:// proxy")
	}
	text, isReply := strings.CutPrefix(err.Error(), "unknown error ")
	switch {
	case text == "no acceptable authentication methods" && p.user == "":
		return errNeedsPassword
	case text == "no acceptable authentication methods", strings.HasPrefix(text, "unsupported authentication method"):
		return errors.New("it wants a login other than by password, such as GSSAPI, or does not serve this machine")
	case text == "username/password authentication failed", text == "invalid username/password version":
		return errWrongPassword
	case text == "connection not allowed by ruleset":
		return errForbidden
	case text == "command not supported":
		return errors.New("it does not take CONNECT")
	case text == "address type not supported":
		return errors.New("it does not take the relay's kind of address; give that as a name, or in IPv4")
	case isReply:
		return fmt.Errorf("%w (%s)", errUnreachable, text)
	}
	return fmt.Errorf("its answer is not SOCKS5 (%w); check the port, or try http://", err)
}
