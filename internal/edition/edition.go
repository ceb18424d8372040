// Package edition tells the small build from the full one.
//
// The build tag "small" leaves out QUIC, WebAssembly, metrics and some commands,
// for routers. A package with such a part keeps it in a file marked !small, and has
// a small.go that answers for it with [LeftOut].
package edition

import "fmt"

// LeftOut returns the error for a part that the small build lacks.
func LeftOut(part string) error {
	return fmt.Errorf("%s is left out of this small build of wgmux; use the full build", part)
}
