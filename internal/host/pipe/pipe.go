// Package pipe is the control socket of Windows: a named pipe for one user.
package pipe

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// Used is false where a Unix socket serves. Nothing else here works then.
const Used = runtime.GOOS == "windows"

// folder is in capitals for the sake of Wine. Windows takes either.
const folder = `\\.\PIPE\`

// local matches no name that leads to another machine, or through ".." to a file.
var local = regexp.MustCompile(`(?i)^\\\\\.\\pipe\\\w[^\\/]*$`)

// nameFor returns the pipe that stands for a user's --control. All users share
// the folder of pipes, so the default has the user in it.
func nameFor(user, path string) string {
	name := folder + "wgmux-" + user
	switch {
	case path == "":
		return name
	case local.MatchString(path):
		return path
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	digest := sha256.Sum256([]byte(strings.ToLower(path)))
	return fmt.Sprintf("%s-%x", name, digest[:8])
}
