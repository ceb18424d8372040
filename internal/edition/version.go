package edition

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// Version describes this build: its release, its edition, Go's version and the system.
func Version() string {
	v := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		v = info.Main.Version
	}
	if Small {
		v += " small"
	}
	return fmt.Sprintf("%s %s %s/%s", v, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
