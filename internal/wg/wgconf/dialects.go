package wgconf

import (
	"errors"
	"slices"
	"strings"
)

var wireproxySections = []string{"Socks5", "http", "SNI", "Resolve", "TCPClientTunnel", "TCPServerTunnel", "STDIOTunnel", "UDPProxyTunnel"}

// foreignKeys are those of other programs.
var foreignKeys = strings.Fields(
	// AmneziaWG
	`Jc Jmin Jmax J1 J2 J3 Itime S1 S2 S3 S4 H1 H2 H3 H4 I1 I2 I3 I4 I5
	HeaderProtectionKey ContentPaddingAddition RandomTrailers DisableCookies AdvancedSecurity
	RekeyAfterTime RekeyTimeout RejectAfterTime KeepaliveTimeout MaxHandshakeAttempts ` +
		// wireproxy, and WireGuard for Android
		`CheckAlive CheckAliveInterval IncludedApplications ExcludedApplications`)

// checkForeign refuses a setting that changes WireGuard's own packets. The rest
// add junk packets or tune timers, and can be left out.
func checkForeign(key, value string) error {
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
		return nil
	}
	if slices.Contains(plain, strings.ToLower(value)) {
		return nil
	}
	return errors.New("this AmneziaWG setting changes the packets, so its server does not speak plain WireGuard " +
		"and removing the line will not help; get a WireGuard config for that server")
}
