//go:build small

package hello

import "github.com/wgmux/wgmux/internal/edition"

// profilesOf takes a browser's name only as a mistake: who asks for one must not get Go's.
func profilesOf(name string) ([]profile, error) {
	if name != "" && name != goName {
		return nil, edition.LeftOut("a browser's hello")
	}
	return []profile{goProfile}, nil
}

// Inline has no capture to work on in this build.
func Inline(name string) (string, error) {
	_, err := profilesOf(name)
	return name, err
}
