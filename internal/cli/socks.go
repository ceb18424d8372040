//go:build !small

package cli

import (
	"errors"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon/socks"
)

type socksFlags struct {
	clientFlags
	listen, authFile string
	forwards         []string
}

func socksCommand() *cobra.Command {
	var f socksFlags
	cmd := &cobra.Command{
		Use:   "socks [WGCONF]",
		Short: "Run the tunnel behind a local SOCKS5 and HTTP proxy, without root",
		Long: `Run WireGuard inside this process, behind one port that serves SOCKS5 and HTTP.
It needs no privilege, driver or other program, and carries only what is sent
to that port. Names are looked up inside the tunnel, at the config's DNS.

The first run asks for an invite from "wgmux peer add", and stores it. With a
WGCONF, it asks for the link from "wgmux init". An AmneziaWG config needs no
link. For another server that gives none, use --via.

` + clientURLHelp,
		Example: `  wgmux socks
  wgmux socks amnezia.conf
  wgmux socks --link-file invite --forward 2222=10.0.0.1:22`,
		Args: atMostOneWireGuard,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:1080", "the proxy's `ADDR`; without a host, on 127.0.0.1")
	flags.Var((*paths)(&f.given.LinkFiles), "link-file", "the `FILE` that has the invite or link, or is to keep it (default: in the user's state folder)")
	flags.StringVar(&f.authFile, "auth-file", "", "ask for the user:password in this `FILE`; required off loopback")
	flags.StringArrayVar(&f.forwards, "forward", nil, "lead a local TCP port to a HOST:PORT in the tunnel (`LOCAL=REMOTE`; repeatable)")
	f.registerRootless(cmd)
	flags.Lookup("wireguard").Usage = "the config, in place of the argument (`NAME|FILE`)"
	run := configurable(cmd).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := takeWireGuard(cmd, args); err != nil {
			return err
		}
		return run(cmd, args)
	}
	return cmd
}

func (f *socksFlags) run(cmd *cobra.Command) (err error) {
	s := socks.Settings{AuthFile: f.authFile}
	if s.Listen, err = localAddress(f.listen); err != nil {
		return usage.Bad("listen", "%w", err)
	}
	for _, text := range f.forwards {
		forward, err := parseForward(text)
		if err != nil {
			return usage.Bad("forward", "%w", err)
		}
		s.Forwards = append(s.Forwards, forward)
	}
	if s.Tunnel, err = f.settings(cmd); err != nil {
		return err
	}
	return socks.Run(cmd.Context(), s)
}

// localAddress takes no name but localhost, since only an address shows who can reach it.
func localAddress(text string) (netip.AddrPort, error) {
	if strings.Trim(text, "0123456789") == "" {
		text = ":" + text
	}
	host, port, err := config.SplitAddress(text, "")
	if err != nil {
		return netip.AddrPort{}, err
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return netip.AddrPort{}, errors.New("give an IP address of this machine, as in 127.0.0.1:1080")
	}
	number := netip.MustParseAddrPort("0.0.0.0:" + port).Port() // SplitAddress has checked it
	return netip.AddrPortFrom(addr.Unmap(), number), nil
}

func parseForward(text string) (f socks.Forward, err error) {
	local, remote, found := strings.Cut(text, "=")
	if !found {
		return f, errors.New("write LOCAL=REMOTE, as in 127.0.0.1:2222=10.0.0.1:22")
	}
	remote = strings.TrimSpace(remote)
	if f.Local, err = localAddress(strings.TrimSpace(local)); err != nil {
		return f, err
	}
	if _, _, err := config.SplitAddress(remote, ""); err != nil {
		return f, err
	}
	f.Remote, err = socks.ParseTarget(remote)
	return f, err
}
