//go:build small

package admin

import (
	"log/slog"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/edition"
)

func serveMetrics(string, *slog.Logger, func() Report) (stop func(), err error) {
	return nil, usage.Bad("metrics", "%w", edition.LeftOut("Prometheus support"))
}
