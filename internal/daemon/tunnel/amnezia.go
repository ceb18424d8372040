package tunnel

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/awg"
)

// followAmnezia makes an AmneziaWG config its own link, unless the settings
// give URLs or a link. It does nothing for a plain config.
func (p *plan) followAmnezia() error {
	if p.wg == nil || len(p.Via) > 0 || len(p.LinkFiles) > 0 || len(p.links) > 0 {
		return nil
	}
	options, unmet, err := readAmnezia(p.wg)
	if err != nil {
		return usage.Errorf("%w", err)
	}
	if options == (awg.Options{}) {
		return nil
	}
	peers, err := p.amneziaPeers()
	if err != nil {
		return err
	}
	for _, peer := range peers {
		url := config.Amnezia{Address: peer.Endpoint, Options: options}.URL()
		p.links = append(p.links, storedLink{Link: link.Link{Via: []string{url}, ServerKey: peer.PublicKey}, file: p.wg.Path})
	}
	if config.IsBareAmnezia(options) {
		p.Logger.Warn(p.wg.Path + " leaves the first handshake message as it is, so a filter still sees WireGuard")
	}
	for _, e := range p.wg.Amnezia() {
		if config.LacksTags(e.Key, e.Value) {
			p.Logger.Warn(fmt.Sprintf("%v: %s has no tag such as <b 0xHEX>, so that decoy is not sent", e.Position, e.Key))
		}
	}
	for _, warning := range warningsOf(unmet) {
		p.Logger.Warn(warning)
	}
	return nil
}

// hasLink reports whether the user has stored a link for the config, or may be
// piping one in. Only the second is a guess, so it is made only if sending as the
// config says would show WireGuard.
func (p *plan) hasLink() bool {
	if _, err := os.Lstat(p.LinkPaths()[0]); !errors.Is(err, fs.ErrNotExist) {
		return true
	}
	options, _, err := readAmnezia(p.wg)
	return err == nil && config.IsBareAmnezia(options) && p.User.Piped()
}

// readAmnezia also returns the settings that take a change inside WireGuard.
func readAmnezia(wg *wgconf.Config) (options awg.Options, unmet []ini.Entry, _ error) {
	for _, e := range wg.Amnezia() {
		err := options.Set(e.Key, e.Value)
		switch {
		case errors.Is(err, awg.ErrUnknownKey) && !slices.Contains([]string{"", "0", "off"}, strings.ToLower(e.Value)):
			unmet = append(unmet, e)
		case err != nil && !errors.Is(err, awg.ErrUnknownKey):
			return options, nil, e.Errorf("%w", err)
		}
	}
	if err := options.Check(); err != nil {
		return options, nil, fmt.Errorf("%s: %w", wg.Path, err)
	}
	return options, unmet, nil
}

// amneziaPeers returns every peer with an endpoint, if the front takes several.
func (p *plan) amneziaPeers() ([]wgconf.Peer, error) {
	peers := p.wg.Peers
	if p.Front != Quick || p.namesServer() {
		choice := p.Peer
		if p.ServerKey != (transport.Key{}) {
			choice = cmp.Or(choice, p.ServerKey.String())
		}
		peer, err := p.wg.Peer(choice)
		if err != nil {
			return nil, usage.Errorf("%w", err)
		}
		peers = []wgconf.Peer{peer}
	}
	peers = slices.DeleteFunc(slices.Clone(peers), func(peer wgconf.Peer) bool { return peer.Endpoint == "" })
	if len(peers) == 0 {
		return nil, usage.Errorf("%s is for AmneziaWG, but has no server; give its [Peer] an Endpoint", p.wg.Path)
	}
	return peers, nil
}

// WireGuard's keys are replaced after 120 s, which may take some tries, and end after 180 s.
const (
	rekeyedBy  = 135
	rejectedAt = 180
)

func warningsOf(unmet []ini.Entry) (warnings []string) {
	var keys []string
	for _, e := range unmet {
		keys = append(keys, e.Key)
		bounds := strings.Split(ini.Squeeze(e.Value), "-")
		low, _ := strconv.Atoi(bounds[0]) // the value is never used
		high, _ := strconv.Atoi(bounds[len(bounds)-1])
		if (e.Key == "RejectAfterTime" && low < rekeyedBy) || (e.Key == "RekeyAfterTime" && high > rejectedAt) {
			warnings = append(warnings, fmt.Sprintf("%v: %s does not fit WireGuard's timers; if the server has it too, the tunnel may stall every few minutes", e.Position, e.Key))
		}
	}
	if keys != nil {
		warnings = append(warnings, fmt.Sprintf("%v: ignoring %s: stock WireGuard cannot do that, so this end hides less than AmneziaWG would",
			unmet[0].Position, strings.Join(keys, ", ")))
	}
	return warnings
}

// checkAmneziaUnused is for once the candidates are known. A link is to a wgmux
// relay, whose WireGuard is plain whatever an app's config for it says.
func (p *plan) checkAmneziaUnused() error {
	if p.wg == nil || slices.ContainsFunc(p.Via, config.IsAmnezia) || (len(p.links) > 0 && p.links[0].file == p.wg.Path) {
		return nil
	}
	if err := p.wg.AsPlain(); err != nil && len(p.links) == 0 {
		return usage.Errorf("%w; leave --via out, or give an awg:// URL", err)
	}
	return nil
}
