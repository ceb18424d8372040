//go:build small

package offers

import (
	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/edition"
)

// An offer that needs a module is refused for its scheme, before it gets here.
var errModules = edition.LeftOut("WebAssembly")

func trusted([]config.TrustKey, string) bool { return false }

func (offer) claim() version { return version{} }

func (offer) verify([]byte, []config.TrustKey) (version, error) { return version{}, errModules }

func (*offer) attach(string, []config.TrustKey) ([]byte, version, error) {
	return nil, version{}, errModules
}
