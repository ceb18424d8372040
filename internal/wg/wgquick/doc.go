// Package wgquick runs wg-quick(8) on a derived config, keeps the interface
// behind its sidecar, and undoes it all, even after a crash. Linux only.
package wgquick
