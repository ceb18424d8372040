//go:build !linux

package quic

// gather needs GSO.
func gather(write writeFunc) writeFunc { return write }
