package cli

import (
	"strings"

	"github.com/wgmux/wgmux/internal/usage"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

var modes = map[string]multiplexer.Mode{
	"single": multiplexer.Single, "duplicate": multiplexer.Duplicate, "aggregate": multiplexer.Aggregate,
}

// parseMode also checks that the client has what the mode needs.
func parseMode(name string, c *client) (multiplexer.Mode, error) {
	mode, ok := modes[strings.ToLower(name)]
	switch {
	case !ok:
		return mode, usage.Errorf("--mode: give single, duplicate or aggregate")
	case mode == multiplexer.Single:
		return mode, nil
	case c.Secret == transport.Secret{}:
		return mode, usage.Errorf("--mode %s needs a wgmux relay and a secret; give --secret-file at both ends", name)
	}
	for _, candidate := range c.candidates {
		if candidate.NoControl {
			return mode, usage.Errorf("--mode %s needs a wgmux relay, but %s has control=off", name, candidate.Name)
		}
	}
	return mode, nil
}
