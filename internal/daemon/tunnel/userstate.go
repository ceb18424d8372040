package tunnel

import (
	"cmp"
	"encoding/hex"
	"os"
	"path/filepath"
	"runtime"

	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// userStateDir returns where this system expects a user's state to be.
func userStateDir() (dir string, err error) {
	switch xdg := os.Getenv("XDG_STATE_HOME"); {
	case runtime.GOOS == "windows":
		dir, err = os.UserCacheDir() // %LocalAppData%, which does not roam
	case runtime.GOOS == "darwin":
		dir, err = os.UserConfigDir() // Application Support
	case filepath.IsAbs(xdg):
		dir = xdg
	default:
		dir, err = os.UserHomeDir()
		dir = filepath.Join(dir, ".local", "state")
	}
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "wgmux"), nil
}

// userStateOf returns the state folder of the client with this key.
func userStateOf(key transport.Key) (string, error) {
	root, err := userStateDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(root, hex.EncodeToString(key[:8])), nil
}

// userLinkPath returns where "wgmux socks" keeps its link, or "" if the user has no such place.
func (s Settings) userLinkPath() string {
	root, _ := userStateDir()
	dir := cmp.Or(s.StateDir, root)
	switch {
	case dir == "":
		return ""
	case s.WireGuard == "":
		return filepath.Join(dir, "invite")
	}
	return filepath.Join(dir, wgconf.NameOf(s.WireGuard)+".link")
}

// UseUserLink takes the link that "wgmux socks" has stored, if the settings lead to no other.
func (s *Settings) UseUserLink() {
	if len(s.Via) > 0 || len(s.LinkFiles) > 0 {
		return
	}
	for _, path := range s.LinkPaths() {
		if _, err := os.Stat(path); err == nil {
			return
		}
	}
	if _, err := os.Stat(s.userLinkPath()); err == nil {
		s.LinkFiles = []string{s.userLinkPath()}
	}
}
