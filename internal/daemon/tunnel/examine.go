package tunnel

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/daemon/doctor"
	"github.com/wgmux/wgmux/internal/daemon/doctor/inside"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

// Examine has the doctor test the client that s describes, in place of running
// it. It calls starting once the settings have proved usable.
func Examine(ctx context.Context, s Settings, rank bool, starting func()) (doctor.Report, error) {
	p := &plan{Settings: s}
	if len(p.Via) == 0 && p.WireGuard != "" {
		if err := p.useStoredLink(ctx); err != nil {
			return doctor.Report{}, err
		}
	}
	if p.WireGuard == "" && len(p.LinkFiles) > 0 {
		if err := p.useInviteAlone(); err != nil {
			return doctor.Report{}, err
		}
	}
	p.StateDir = cmp.Or(p.StateDir, p.findState())
	p.markIfAble = true
	p.KillSwitch = false
	p.AllowLAN = false
	in, err := p.newInstance()
	if err != nil {
		return doctor.Report{}, err
	}
	defer in.close()
	in.alone = true
	in.host.log = slog.New(slog.DiscardHandler) // the report has its warnings
	if err := in.host.open(ctx); err != nil {
		return doctor.Report{}, err
	}
	for _, peer := range in.peers() {
		peer.engine.Offers().Load()
	}
	in.host.translate(ctx)
	starting()
	report, err := in.examine(ctx, doctor.Request{WireGuard: p.WireGuard, Rank: rank})
	return report, in.host.close(err)
}

// findState returns the folder that "wgmux up" or "socks" has made, if this user can read one.
func (p *plan) findState() string {
	var dirs []string
	if p.WireGuard != "" {
		dirs = append(dirs, filepath.Join(stateRoot, cmp.Or(p.Interface, wgconf.NameOf(p.WireGuard))))
	}
	if p.wg != nil {
		dir, _ := userStateOf(p.wg.PublicKey)
		dirs = append(dirs, dir)
	}
	for _, dir := range dirs {
		if _, err := os.ReadDir(dir); err == nil {
			return dir
		}
	}
	return ""
}

// useInviteAlone reads the link, and takes its config if it has one.
func (p *plan) useInviteAlone() error {
	err := p.readLink()
	if err == nil && p.links[0].Invite != nil && len(p.ClientKeys) == 0 {
		_, err = p.useInvite(p.links[0])
	}
	return err
}

func (p *plan) useStoredLink(ctx context.Context) error {
	file, err := p.openConfig()
	if errors.Is(err, errNotRoot) {
		return errors.New("reading WireGuard's config needs root; run this with sudo")
	}
	if err != nil {
		return err
	}
	// If "wgmux up" has made the interface, the mark is not in the file.
	if live, err := wgconf.Load(p.Interface); err == nil && live.Path == "" && live.FwMark != 0 {
		p.Mark = cmp.Or(p.Mark, &live.FwMark)
	}
	if p.onlySocksIsReadable() {
		p.Front = Rootless
	}
	_, err = p.findServers(ctx, file)
	return err
}

// onlySocksIsReadable reports whether this user has run "wgmux socks" with the config, and cannot see the links of "up".
func (p *plan) onlySocksIsReadable() bool {
	_, err := os.Lstat(p.LinkPaths()[0])
	return errors.Is(err, fs.ErrPermission) && p.findState() != ""
}

func (in *instance) examine(ctx context.Context, asked doctor.Request) (doctor.Report, error) {
	if !in.host.opened.Load() {
		return doctor.Report{}, errors.New("the client is still starting; try again")
	}
	var report doctor.Report
	for i, p := range in.peers() {
		part, err := p.examine(ctx, in.host, in.keys(p, asked.WireGuard), asked.Rank)
		if err != nil {
			return report, err
		}
		if part.Works {
			part.Tunnel = in.followData(ctx, p, part)
			part.Works = !inside.AnyFailed(part.Tunnel)
		}
		if i == 0 {
			report = part
		} else {
			report.Add(part, p.shortName())
		}
	}
	for _, warning := range in.host.warnings() {
		report.Warn(warning)
	}
	return report, nil
}

func (in *instance) keys(p *peer, wireguard string) doctor.Keys {
	return doctor.Keys{
		WireGuard: cmp.Or(wireguard, in.host.tunnel), Invited: in.plan.invited, Interface: in.host.tunnel,
		Client: p.env.ClientKeys[0], Server: p.env.ServerKey,
	}
}

func (p *peer) examine(ctx context.Context, h *host, keys doctor.Keys, rank bool) (doctor.Report, error) {
	m := p.engine.Current()
	idle := m.Status().State == multiplexer.Idle
	if idle { // or closed, as a device's is while its interface is down
		spare, err := p.engine.Spare(bypass.Join(h.around, markHook(h.currentMark())))
		if err != nil {
			return doctor.Report{}, err
		}
		defer spare.Close()
		m = spare
	}
	keys.Idle = idle
	mtu := p.client.MTU()
	return doctor.Examine(ctx, doctor.Patient{
		Multiplexer: m,
		Status:      p.client.Status,
		Candidates:  p.engine.Offers().Candidates(),
		Secret:      p.env.Secret != transport.Secret{},
		MTU:         min(mtu, cmp.Or(h.linkMTU(), mtu)),
		Rank:        rank,
		Identity:    keys.Identity,
		Loop: func(candidate transport.Candidate, to firewall.Endpoint) string {
			if candidate.Device != "" {
				return ""
			}
			return h.loopTo(to)
		},
	})
}
