//go:build !small

package edition

// Small is whether this is the small build.
const Small = false
