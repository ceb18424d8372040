//go:build small

// Package renew is left out of the small build.
package renew

import (
	"context"
	"crypto/tls"
	"log/slog"

	"github.com/wgmux/wgmux/internal/edition"
)

// A Renewer cannot be had in this build.
type Renewer struct{}

// New always fails.
func New(directory, _ string, _ *tls.Config, _ *slog.Logger) (*Renewer, error) {
	return nil, CheckDirectory(directory)
}

// CheckDirectory always fails.
func CheckDirectory(string) error { return edition.LeftOut("ACME") }

// Run does nothing.
func (*Renewer) Run(context.Context) {}
