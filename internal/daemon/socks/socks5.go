package socks

import (
	"errors"
	"io"
	"net/netip"
	"slices"

	"github.com/wgmux/wgmux/internal/wg/wgstack"
)

// The numbers of RFC 1928 and, for passwords, RFC 1929.
const (
	version4     = 4
	version5     = 5
	versionLogin = 1

	methodOpen     = 0
	methodPassword = 2
	methodNone     = 0xff

	commandConnect   = 1
	commandAssociate = 3

	replyOK         = 0
	replyFailure    = 1
	replyForbidden  = 2
	replyNoNetwork  = 3
	replyNoHost     = 4
	replyRefused    = 5
	replyBadCommand = 7
	replyBadAddress = 8
)

var (
	refusal4 = []byte{0, 0x5b, 0, 0, 0, 0, 0, 0}
	nowhere  = netip.AddrPortFrom(netip.IPv4Unspecified(), 0)

	errLogin   = errors.New("a client gave a wrong user or password, or none")
	errVersion = errors.New("that is not SOCKS5")
)

type request struct {
	command byte
	target  Target
}

func (s *server) serveSOCKS(c *client) {
	r, err := negotiate(c, s.login)
	switch {
	case errors.Is(err, errLogin):
		s.warn(err.Error())
	case errors.Is(err, errAddressKind):
		reply(c, replyBadAddress, nowhere)
	case err != nil:
	case r.command == commandConnect:
		s.connect(c, r.target)
	case r.command == commandAssociate:
		s.associate(c, r.target)
	default:
		reply(c, replyBadCommand, nowhere)
	}
}

// negotiate goes from a client's first byte to the end of its request.
func negotiate(conn io.ReadWriter, l *login) (request, error) {
	if err := expect(conn, version5); err != nil {
		return request{}, err
	}
	methods, err := readCounted(conn)
	if err != nil {
		return request{}, err
	}
	switch {
	case l == nil && slices.Contains(methods, methodOpen):
		_, err = conn.Write([]byte{version5, methodOpen})
	case slices.Contains(methods, methodPassword):
		err = askPassword(conn, l)
	default:
		_, _ = conn.Write([]byte{version5, methodNone}) // it ends either way
		err = errLogin
	}
	if err == nil {
		err = expect(conn, version5)
	}
	if err != nil {
		return request{}, err
	}
	head, err := readBytes(conn, 2) // the command, and a reserved byte
	if err != nil {
		return request{}, err
	}
	target, err := readTarget(conn)
	return request{command: head[0], target: target}, err
}

func askPassword(conn io.ReadWriter, l *login) error {
	if _, err := conn.Write([]byte{version5, methodPassword}); err != nil {
		return err
	}
	if err := expect(conn, versionLogin); err != nil {
		return err
	}
	user, err := readCounted(conn)
	if err != nil {
		return err
	}
	password, err := readCounted(conn)
	if err != nil {
		return err
	}
	if !l.admits(string(user), string(password)) {
		_, _ = conn.Write([]byte{versionLogin, replyFailure}) // it ends either way
		return errLogin
	}
	_, err = conn.Write([]byte{versionLogin, replyOK})
	return err
}

func expect(r io.Reader, version byte) error {
	got, err := readBytes(r, 1)
	if err == nil && got[0] != version {
		return errVersion
	}
	return err
}

func reply(c *client, code byte, bound netip.AddrPort) {
	_, _ = c.Write(appendAddress([]byte{version5, code, 0}, bound)) // the next read fails too
}

func (s *server) connect(c *client, to Target) {
	c.allowIdle(s.limits.idle)
	remote, err := s.dial(c.ctx, to)
	switch {
	case err == nil:
		reply(c, replyOK, nowhere)
		s.splice(c, c, remote)
	case errors.Is(err, wgstack.ErrNoDNS):
		reply(c, replyForbidden, nowhere)
	case errors.Is(err, wgstack.ErrOutside):
		reply(c, replyNoNetwork, nowhere)
	case errors.Is(err, wgstack.ErrRefused):
		reply(c, replyRefused, nowhere)
	default:
		reply(c, replyNoHost, nowhere)
	}
}
