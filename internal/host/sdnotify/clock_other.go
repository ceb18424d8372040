//go:build !linux

package sdnotify

import "time"

// There is no systemd here.
func monotonic() time.Duration { return 0 }
