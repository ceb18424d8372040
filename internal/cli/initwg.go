package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon/provision"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// wireGuard returns the server's config. With --create it is one that o will write.
func (f *initFlags) wireGuard(name string, o *provision.Options) (*wgconf.Config, error) {
	if f.create {
		return f.newWireGuard(name, o)
	}
	wg, err := wgconf.Load(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, usage.Errorf("%w; on a server with no WireGuard yet, add --create", err)
	}
	if err == nil {
		err = wg.AsPlain()
	}
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	return wg, nil
}

func (f *initFlags) newWireGuard(nameOrPath string, o *provision.Options) (*wgconf.Config, error) {
	path, err := wgconf.NewPath(nameOrPath)
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	name := wgconf.NameOf(path)
	link, _ := net.InterfaceByName(name) // nil if there is none
	_, err = os.Lstat(path)
	switch {
	case filepath.Base(path) != name+".conf":
		return nil, usage.Bad("create", "wg-quick takes a name of 1 to 15 letters, digits and _=+.-, and a file that adds .conf to it")
	case err == nil:
		return nil, usage.Bad("create", "%s exists, and stays as it is; leave --create out to use it", path)
	case link != nil:
		return nil, usage.Bad("create", "there is an interface named %s; choose another name, or leave --create out to use it", name)
	case f.forward != "":
		return nil, usage.Errorf("--create makes a WireGuard on this machine, so leave --forward out")
	}
	if o.New, err = provision.NewWireGuard(path); err != nil {
		return nil, err
	}
	return &wgconf.Config{Name: name, Path: path, PublicKey: o.New.PublicKey, ListenPort: o.New.Port}, nil
}

// serverMark prefers the live interface's, which wg-quick or a hook may have set.
func serverMark(wg *wgconf.Config) uint32 {
	live, err := wgconf.Load(wg.Name)
	if err != nil || live.Path != "" {
		return wg.FwMark
	}
	if wg.PublicKey != live.PublicKey && wg.PublicKey != (transport.Key{}) { // another of that name
		return wg.FwMark
	}
	return cmp.Or(live.FwMark, wg.FwMark)
}
