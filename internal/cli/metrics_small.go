//go:build small

package cli

import (
	"log/slog"

	"github.com/wgmux/wgmux/internal/edition"
	"github.com/wgmux/wgmux/internal/usage"
)

func serveMetrics(string, *slog.Logger, func() report) (stop func(), err error) {
	return nil, usage.Errorf("--metrics: %w", edition.LeftOut("Prometheus support"))
}
