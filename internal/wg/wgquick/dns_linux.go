package wgquick

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

const resolvconfLimit = 5 * time.Second

// setDNS finds the name under which wg-quick has given resolvconf the servers.
var setDNS = regexp.MustCompile(`(?m)^\[#\] resolvconf -a (\S+) -m 0 -x$`)

// SetDNSAgain repeats wg-quick's call of resolvconf, and reports whether there was one that worked.
func (t *Tunnel) SetDNSAgain(ctx context.Context, file *wgconf.File) bool {
	call := setDNS.FindStringSubmatch(t.journal("up").read())
	if call == nil {
		return false
	}
	var settings strings.Builder
	for _, server := range file.DNS {
		fmt.Fprintln(&settings, "nameserver", server)
	}
	if domains := file.SearchDomains(); len(domains) > 0 {
		fmt.Fprintln(&settings, "search", strings.Join(domains, " "))
	}
	ctx, cancel := context.WithTimeout(ctx, resolvconfLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "resolvconf", "-a", call[1], "-m", "0", "-x")
	cmd.Stdin = strings.NewReader(settings.String())
	if cmd.Run() != nil {
		return false
	}
	// openresolv sees no change in that, and so would not rewrite /etc/resolv.conf.
	_ = exec.CommandContext(ctx, "resolvconf", "-u").Run() // systemd's has no such option
	return true
}
