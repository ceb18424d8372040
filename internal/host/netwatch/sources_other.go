//go:build !linux && !windows && !darwin

package netwatch

func openSources() ([]source, error) { return []source{watchClock}, nil }
