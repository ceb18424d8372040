// Package benchmarks measures the codecs, and every transport over loopback.
// It has no API. Run it with
//
//	go test -run '^$' -bench . ./benchmarks
//
// and compare figures only within one run. docs/performance.md has the method.
package benchmarks
