package wgconf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/wg/ini"
)

var wireproxySections = []string{"Socks5", "http", "SNI", "Resolve", "TCPClientTunnel", "TCPServerTunnel", "STDIOTunnel", "UDPProxyTunnel"}

// foreignKeys are those of wireproxy, and of WireGuard for Android.
var foreignKeys = strings.Fields(`CheckAlive CheckAliveInterval IncludedApplications ExcludedApplications`)

var amneziaKeys = strings.Fields(`Jc Jmin Jmax J1 J2 J3 Itime S1 S2 S3 S4 H1 H2 H3 H4 I1 I2 I3 I4 I5
	HeaderProtectionKey ContentPaddingAddition RandomTrailers DisableCookies AdvancedSecurity
	RekeyAfterTime RekeyTimeout RejectAfterTime KeepaliveTimeout MaxHandshakeAttempts`)

func ignoring(at ini.Position, keys []string) string {
	return fmt.Sprintf("%v: ignoring %s: a plain WireGuard server needs none of them, and wg and wg-quick refuse them", at, strings.Join(keys, ", "))
}

// Amnezia returns the file's AmneziaWG settings, unchecked, with the keys as that
// program spells them. One may be a secret.
func (c *Config) Amnezia() []ini.Entry {
	if c.amnezia == nil {
		return nil
	}
	return c.amnezia.Entries
}

// AsPlain is for whoever will not speak AmneziaWG. It fails if the config needs
// that. Settings that only add junk packets or tune timers become a notice.
func (c *Config) AsPlain() error {
	var ignored []string
	for _, e := range c.Amnezia() {
		if changesPackets(e.Key, ini.Squeeze(e.Value)) {
			return e.Errorf("%s: this AmneziaWG setting changes the packets, so its server does not speak plain WireGuard", e.Key)
		}
		if !slices.Contains(ignored, e.Key) {
			ignored = append(ignored, e.Key)
		}
	}
	if ignored != nil {
		c.Notices = append(c.Notices, ignoring(c.amnezia.Position, ignored))
	}
	return nil
}

func changesPackets(key, value string) bool {
	plain := []string{""}
	switch key {
	case "S1", "S2", "S3", "S4":
		plain = append(plain, "0")
	case "H1", "H2", "H3", "H4":
		plain = append(plain, key[1:], key[1:]+"-"+key[1:])
	case "RandomTrailers":
		plain = append(plain, "0", "off", "false")
	case "HeaderProtectionKey":
	default:
		return false
	}
	return !slices.Contains(plain, strings.ToLower(value))
}
