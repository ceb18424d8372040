package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/daemon/provision"
	"github.com/wgmux/wgmux/internal/daemon/server"
	"github.com/wgmux/wgmux/transport"
)

// maxHosts leaves four URLs for each within a link's limit.
const maxHosts = 4

// defaultAuthority stands for its URL, which would double the width of the help.
const defaultAuthority = "letsencrypt"

type initFlags struct {
	hosts, trust []string
	output       string
	forward      string
	amnezia      string
	create       bool
	web          provision.Web
}

func initCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "init --host ADDR WGCONF",
		Short: "Set a relay up beside a WireGuard server, and print its link",
		Long: `Write a relay's config, secret and certificate for the WireGuard server WGCONF:
an interface's name, or its config file. WireGuard is left as it is, and no file
is overwritten. On a new server, --create writes WGCONF too.

Only the link goes to stdout. It holds the secret, so pass it on privately.`,
		Example: `  wgmux init --host 192.0.2.1 wg0
  wgmux init --host vpn.example.com --acme --site /var/www/html wg0
  wgmux init --host 192.0.2.1 --create --amnezia wg0`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 && slices.ContainsFunc(args, provision.IsAmnezia) {
				return errors.New("write the version with an =, as in --amnezia=3.1")
			}
			if len(args) > 1 && slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "https://") }) {
				return errors.New("write the URL with an =, as in --acme=URL")
			}
			return oneWireGuard(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringArrayVar(&f.hosts, "host", nil, "the server's public IP address or DNS name (`ADDR`; repeatable)")
	cmd.Flags().BoolVar(&f.create, "create", false, "also write WGCONF, with keys, addresses, forwarding and NAT")
	cmd.Flags().StringVar(&f.amnezia, "amnezia", "", "also listen for the AmneziaWG apps of this `VERSION`: 1.0, 2.0 or 3.1")
	cmd.Flags().Lookup("amnezia").NoOptDefVal = provision.Amnezia2
	cmd.Flags().StringVar(&f.web.SNI, "sni", "", "the `NAME` in clients' TLS hellos (default: the certificate's, the cover's or a host's, or else made up)")
	cmd.Flags().StringVar(&f.web.Cert, "cert", "", "present the certificate chain in this PEM `FILE` (default: a self-signed one)")
	cmd.Flags().StringVar(&f.web.Key, "key", "", "that certificate's private key, in a PEM `FILE`")
	cmd.Flags().StringVar(&f.web.ACME, "acme", "", "get and renew the certificate from the authority at `URL`, and agree to its terms")
	cmd.Flags().Lookup("acme").NoOptDefVal = defaultAuthority
	cmd.Flags().StringVar(&f.web.Site, "site", "", "show strangers this folder, or proxy this URL (`DIR|URL`; default: a made-up page)")
	cmd.Flags().StringVar(&f.web.Cover, "cover", "", "pass strangers on to this real site, whose certificate they see (`HOST[:PORT]`)")
	cmd.Flags().StringVar(&f.web.Front, "front", "", "let clients also come through the CDN or reverse proxy at `NAME`")
	cmd.Flags().StringVar(&f.forward, "forward", "", "where the relay reaches WireGuard, as in a container (`ADDR`; default: its ListenPort, on 127.0.0.1)")
	cmd.Flags().StringVar(&f.output, "output", "", "write the config to `FILE`, and the rest beside it (default: "+daemon.ConfigDir+"/NAME.conf)")
	cmd.Flags().StringArrayVar(&f.trust, "trust", nil, "have relay and clients run modules signed by this minisign public `KEY`, or .pub file (repeatable)")
	return cmd
}

func oneWireGuard(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("give one WGCONF: the name of a WireGuard interface, as in wg0, or its config file")
	}
	return nil
}

func (f *initFlags) run(cmd *cobra.Command, wireguard string) error {
	if f.web.ACME == defaultAuthority {
		f.web.ACME = provision.LetsEncrypt
	}
	o, err := f.options()
	if err != nil {
		return err
	}
	wg, err := f.wireGuard(wireguard, &o)
	if err != nil {
		return err
	}
	if wg.ListenPort == 0 && f.forward == "" {
		return usage.Errorf("%s has no ListenPort; run init on the server, whose config needs one", cmp.Or(wg.Path, wg.Name))
	}
	o.Path = cmp.Or(f.output, filepath.Join(daemon.ConfigDir, wg.Name+".conf"))
	o.Forward, err = server.ForwardAddress(cmp.Or(f.forward, fmt.Sprint(":", wg.ListenPort)))
	if err != nil {
		return err
	}
	o.WireGuardPort = wg.ListenPort
	o.FwMark = serverMark(wg)
	o.ServerKey = wg.PublicKey
	if o.Amnezia != "" && o.ServerKey == (transport.Key{}) {
		return usage.Bad("amnezia", "%s has no PrivateKey, so its public key is unknown; name the live interface instead", wg.Path)
	}
	if o.WireGuard, err = wg.Source(); err != nil {
		return err
	}
	relay, err := provision.Create(o)
	if taken, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrExist) {
		return usage.Errorf(`%s exists, and stays as it is; "wgmux link" prints a relay's link again, and --output names another place`, taken.Path)
	} else if err != nil {
		return err
	}
	// By way of the file, so that the link is the one that will be printed later.
	var link strings.Builder
	reader := linkCommand()
	reader.SetOut(&link)
	reader.SetErr(cmd.ErrOrStderr())
	if err := reader.RunE(reader, []string{relay.Path}); err != nil {
		relay.Remove()
		return err
	}
	f.advise(cmd.ErrOrStderr(), relay, wg.Name)
	_, err = fmt.Fprint(cmd.OutOrStdout(), link.String())
	return err
}

func (f *initFlags) options() (o provision.Options, err error) {
	o.NoQUIC = !config.HasScheme("quic")
	o.Amnezia = f.amnezia
	o.Web = f.web
	if f.amnezia != "" && !provision.IsAmnezia(f.amnezia) {
		return o, usage.Bad("amnezia", "give 1.0, which every app has, 2.0, or 3.1, which hides the most")
	}
	if len(f.hosts) == 0 {
		return o, usage.Errorf("--host is missing; give the address at which clients reach this server, as in --host 192.0.2.1")
	} else if len(f.hosts) > maxHosts {
		return o, usage.Bad("host", "give %d at most", maxHosts)
	}
	for _, s := range f.hosts {
		host := strings.ToLower(strings.Trim(s, "[] "))
		addr, _ := netip.ParseAddr(host) // zero for a name
		_, _, err := config.SplitAddress(net.JoinHostPort(host, "1"), "")
		unreachable := addr.Zone() != "" || addr.IsUnspecified() || addr.IsMulticast()
		if err != nil || host == "" || unreachable {
			return o, usage.Bad("host", "give one IP address or DNS name that clients can reach, with no scheme or port")
		}
		if !slices.Contains(o.Hosts, host) {
			o.Hosts = append(o.Hosts, host)
		}
	}
	for _, s := range f.trust {
		key, err := config.ParseTrustKey(s)
		if err != nil {
			return o, usage.Bad("trust", "%w", err)
		}
		o.Trust = append(o.Trust, key.String())
	}
	return o, nil
}
