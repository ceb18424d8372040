//go:build !small

package edition

// Small is whether this is the small build.
const Small = false

// Slower divides the buffers that are sized for a server's rates.
const Slower = 1
