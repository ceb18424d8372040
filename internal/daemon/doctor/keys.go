package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// Keys say where a client's private key is, and what it must match.
type Keys struct {
	WireGuard      string       // an interface or a config file; empty if unknown
	Invited        *wgconf.File // if set, in place of that
	Interface      string       // the tunnel's; empty if unknown
	Client, Server transport.Key
	// Idle is whether the client is. The tunnel may then be up all the same, by another way.
	Idle bool
}

// Identity is for [Patient].
func (k Keys) Identity() (*wgconf.Identity, error) {
	if k.Invited != nil {
		return k.check(k.Invited.Config, k.Invited.Identity)
	}
	if k.WireGuard == "" {
		return nil, errors.New(`the private key is unknown; name WireGuard's interface or config file, as in "wgmux doctor wg0"`)
	}
	wg, err := wgconf.Load(k.WireGuard)
	if err != nil {
		return nil, err
	}
	return k.check(wg, wg.Identity)
}

func (k Keys) check(wg *wgconf.Config, read func(transport.Key) (*wgconf.Identity, error)) (*wgconf.Identity, error) {
	id, err := read(k.Server)
	switch {
	case err != nil:
		return nil, err
	case id.Public != k.Client:
		return nil, fmt.Errorf("the public key of %s is %v, which is not the --client-key; correct that", wg.Name, id.Public)
	case k.Idle:
		return id, checkUnused(id, cmp.Or(k.Interface, wg.Name))
	}
	return id, nil
}

// checkUnused looks at every WireGuard interface, since a file's name need not be that of its own.
func checkUnused(id *wgconf.Identity, expected string) error {
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, link := range links {
		if link.Name != expected && !route.IsWireGuard(link.Name) {
			continue
		}
		used, err := id.InSession(link.Name)
		if err != nil {
			return err
		}
		if used {
			return fmt.Errorf("%s has made one in the last 3 minutes, so it may be in use; take it down and try again", link.Name)
		}
	}
	return nil
}
