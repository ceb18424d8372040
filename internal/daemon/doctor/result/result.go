// Package result has the outcomes of the doctor's steps, on a path or inside the tunnel.
package result

// A Result is empty for a step that does not apply, or was not reached.
type Result string

// These are in the doctor's JSON, so they never change.
const (
	Passed  Result = "ok"
	Failed  Result = "failed" // a path stopped here, or the tunnel is of no use for something that its config asks
	Unknown Result = "unknown"
)
