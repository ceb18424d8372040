package socks

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"io/fs"
	"strings"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/host/files"
	"github.com/wgmux/wgmux/internal/wg/ini"
)

const (
	maxAuthFile = 4 << 10
	maxField    = 255 // SOCKS5 gives a length one byte
)

// A login is the hash of "user:password", so that comparing shows no length.
// Where none is needed, it is nil.
type login [sha256.Size]byte

func (l *login) admits(user, password string) bool {
	if l == nil {
		return true
	}
	given := sha256.Sum256([]byte(user + ":" + password))
	return subtle.ConstantTimeCompare(given[:], l[:]) == 1 && !strings.Contains(user, ":")
}

func (s Settings) readLogin() (*login, error) {
	exposed := !s.Listen.Addr().IsLoopback()
	if s.AuthFile == "" && exposed {
		return nil, usage.Bad("listen", "others can reach %v, so it needs a password; give an --auth-file that holds user:password", s.Listen.Addr())
	}
	if s.AuthFile == "" {
		return nil, nil
	}
	data, err := files.Read(s.AuthFile, maxAuthFile)
	if unread, ok := errors.AsType[*fs.PathError](err); ok { // the name may be the password itself
		return nil, usage.Bad("auth-file", "%w; name a file that holds user:password", unread.Err)
	}
	l, err := parseLogin(data)
	if err != nil {
		return nil, usage.Bad("auth-file", "%s: %w", s.AuthFile, err)
	}
	daemon.WarnIfReadable(s.AuthFile, s.Tunnel.Logger)
	if exposed {
		s.Tunnel.Logger.Warn("--listen is not a loopback address: the password and the traffic cross that network as they are")
	}
	return l, nil
}

func parseLogin(data []byte) (*login, error) {
	text, _, err := ini.Decode(data)
	if err != nil {
		return nil, err
	}
	line := strings.TrimFunc(text, ini.IsBlank)
	user, password, _ := strings.Cut(line, ":")
	switch {
	case strings.Contains(line, "\n"):
		return nil, errors.New("it has several lines; keep only user:password")
	case user == "" || password == "":
		return nil, errors.New("write user:password, with neither empty")
	case strings.TrimFunc(user, ini.IsBlank) != user || strings.TrimFunc(password, ini.IsBlank) != password:
		return nil, errors.New("remove the blanks around the colon")
	case strings.IndexAny(line, `"'“‘`) == 0:
		return nil, errors.New("quotes would be part of the user and password; remove them")
	case len(user) > maxField || len(password) > maxField:
		return nil, errors.New("SOCKS5 takes 255 bytes at most for a user or a password")
	}
	return new(login(sha256.Sum256([]byte(line)))), nil
}
