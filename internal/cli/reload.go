package cli

import (
	"net/netip"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/offers"
	"github.com/wgmux/wgmux/internal/usage"
)

// A server is the part of a relay that SIGHUP changes.
type server struct {
	listeners
	env     *config.Env
	forward netip.AddrPort
	added   []*listener                  // by the last apply
	shown   atomic.Pointer[relayDetails] // without its figures
}

// apply changes the listeners and the offers together, or neither.
func (s *server) apply(f *relayFlags) (err error) {
	if len(f.listen) == 0 {
		return errNoListener
	}
	env := s.env.Fresh()
	if env.Modules, err = f.moduleOptions(env.Logger); err != nil {
		return err
	}
	sources, err := config.Sources(f.listen)
	if err != nil {
		return listenError(err)
	}
	p, err := offers.Gather(env, f.offers, f.listen)
	if err != nil {
		return usage.Errorf("--offer: %w", err)
	}
	// A client that met the relay before its offers would take them as withdrawn.
	added, err := s.set(env, sources, func() { s.relay.Publish(p.Catalogue, p.Modules...) })
	if err != nil {
		return listenError(err)
	}
	shown := &relayDetails{Offers: p.Names}
	for _, l := range s.all {
		shown.Listeners = append(shown.Listeners, l.open.Name)
	}
	s.shown.Store(shown)
	s.added = added
	return nil
}

// announce logs what the last apply has brought.
func (s *server) announce() {
	for _, l := range s.added {
		s.env.Logger.Info("listening", "url", l.open.Name, "forward", s.forward)
	}
	for _, name := range s.shown.Load().Offers {
		s.env.Logger.Info("offering", "offer", name)
	}
}

// reload reads the config file again, under the flags of the command line.
func (s *server) reload(given []*pflag.Flag) {
	var f relayFlags
	cmd := f.command(func(*cobra.Command) error { return s.apply(&f) })
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	args := []string{} // nil would mean os.Args
	for _, flag := range given {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			args = append(args, "--"+flag.Name+"="+value)
		}
	}
	cmd.SetArgs(args)
	if err := cmd.Execute(); err != nil {
		s.env.Logger.Error("not reloaded; the listeners and offers stay as they were", "error", hideKeys(err.Error(), cmd))
		return
	}
	s.announce()
	s.env.Logger.Info("reloaded")
}
