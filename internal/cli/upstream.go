package cli

import (
	"cmp"
	"log/slog"
	"os"
	"strings"

	"github.com/wgmux/wgmux/internal/carrier/proxy"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/engine"
)

const proxyHelp = "reach the relay only through this http:// or socks5:// `URL`, or \"off\" (default: directly, and through $HTTPS_PROXY)"

// parseUpstream takes the value of --proxy. Without one, the environment's proxy
// is only a further way out: it may be stale, and WireGuard would work without it.
func parseUpstream(flag string, log *slog.Logger) (engine.Upstream, error) {
	if strings.EqualFold(flag, "off") {
		return engine.Upstream{}, nil
	}
	if flag != "" {
		p, err := proxy.Parse(flag)
		if err != nil {
			return engine.Upstream{}, usage.Bad("proxy", "%w", err)
		}
		return engine.Upstream{Proxy: p}, nil
	}
	ambient := cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy"))
	if ambient == "" {
		return engine.Upstream{}, nil
	}
	p, err := proxy.Parse(ambient)
	if err != nil {
		log.Warn("going on without the proxy in HTTPS_PROXY", "error", err)
		return engine.Upstream{}, nil
	}
	return engine.Upstream{Proxy: p, Fallback: notExcluded}, nil
}
