package config

import (
	"fmt"

	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
)

// StalePins returns an error for each URL of via whose pin is not that of the
// certificate on its port, among the listening URLs. It passes over what it
// cannot read, which is for [Env.Listen] and [Env.Candidates] to explain.
func StalePins(via, listen []string) (stale []error) {
	for _, raw := range via {
		client, err := parseURL(raw)
		if err != nil || !client.params.Has("pin") {
			continue
		}
		if err := client.checkPin(listen); err != nil {
			stale = append(stale, err)
		}
	}
	return stale
}

// checkPin is content with any listener that fits, since one port may have several.
func (l *location) checkPin(listen []string) (stale error) {
	for _, raw := range listen {
		server, err := parseURL(raw)
		if err != nil || server.listensAs() != l.listensAs() || !server.ports.Overlaps(l.ports) {
			continue
		}
		file := server.params.Get("cert")
		actual, matches, err := tlsconf.ComparePin(l.params.Get("pin"), file)
		if err != nil {
			continue
		}
		if matches {
			return nil
		}
		stale = fmt.Errorf("the pin for %v does not match the certificate in %s; write pin=%v in its Via line, and give clients the new link", l, file, actual)
	}
	return stale
}
