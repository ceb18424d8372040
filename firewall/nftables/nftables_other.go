//go:build !linux

package nftables

import (
	"errors"
	"fmt"

	"github.com/wgmux/wgmux/firewall"
)

var errNotLinux = fmt.Errorf("only Linux has nftables: %w", errors.ErrUnsupported)

type table struct{}

func (*table) allow(Options, []firewall.Endpoint) error { return errNotLinux }
func (*table) Close() error                             { return errNotLinux }

func openKillSwitch(Options) (*table, error) { return nil, errNotLinux }
func openMarkTable(uint32) (*table, error)   { return nil, errNotLinux }
func remove(string) ([]string, error)        { return nil, errNotLinux }
