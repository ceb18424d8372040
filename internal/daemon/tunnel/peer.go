package tunnel

import (
	"encoding/hex"
	"math"
	"net"
	"path/filepath"
	"slices"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/engine"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/multiplexer/client"
	"github.com/wgmux/wgmux/transport"
)

// A peer is the disguised way to one of WireGuard's peers.
type peer struct {
	client   *client.Client
	engine   *engine.Engine // the inside of client
	env      *config.Env
	stateDir string
}

type peers []*peer

// newPeers returns one for each link, or one for Via.
func (p *plan) newPeers(h *host) (all peers, err error) {
	links := p.links
	if len(links) == 0 {
		links = make([]storedLink, 1)
		links[0].Via = p.Via
	}
	for _, l := range links {
		next, err := p.newPeer(h, l)
		if err != nil {
			all.close()
			return nil, err
		}
		all = append(all, next)
	}
	return all, nil
}

func (p *plan) newPeer(h *host, l storedLink) (*peer, error) {
	stateDir := p.StateDir
	if stateDir != "" && len(p.links) > 1 { // or they would overwrite each other's DNS answers
		stateDir = filepath.Join(stateDir, "peer-"+hex.EncodeToString(l.ServerKey[:8]))
	}
	env, err := p.newEnv(l, stateDir)
	if err != nil {
		return nil, err
	}
	e, err := engine.New(env, engine.Settings{
		Via: l.Via, AddressKey: l.AddressKey, OfferHosts: p.OfferHosts, Uplinks: p.Uplinks, Upstream: p.Upstream, LinkMTU: h.linkMTU,
		Options: multiplexer.Options{
			Mode: p.Mode, Metered: p.Metered, Stagger: p.Stagger, Resolvers: p.Resolvers, TunnelDNS: p.tunnelDNS, StateDir: stateDir,
			Firewall: h.firewall.Hook(), Bypass: h.bypass, OnMTU: func(int) { h.fitMTU() },
		},
	})
	if err != nil {
		return nil, err
	}
	return &peer{client: (*client.Client)(e), engine: e, env: env, stateDir: stateDir}, nil
}

// shortName is the start of the server's key.
func (p *peer) shortName() string { return p.env.ServerKey.String()[:8] }

// hosts returns the names and addresses that the candidates dial, each once.
func (p *peer) hosts() (hosts []string) {
	for _, c := range p.engine.Offers().Candidates() {
		if host, _, _ := net.SplitHostPort(c.Address); !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (p *peer) usesTCP() bool {
	offers := p.engine.Offers()
	return offers.Enabled() || offers.TakesAddresses() || // a new candidate may, at any time
		slices.ContainsFunc(offers.Candidates(), func(c transport.Candidate) bool { return c.Protocol == firewall.TCP })
}

// mtu returns the largest that suits every peer.
func (all peers) mtu() int {
	mtu := math.MaxInt
	for _, p := range all {
		mtu = min(mtu, p.client.MTU())
	}
	return mtu
}

func (all peers) candidates() (candidates []transport.Candidate) {
	for _, p := range all {
		candidates = append(candidates, p.engine.Offers().Candidates()...)
	}
	return candidates
}

func (all peers) startOffers() {
	for _, p := range all {
		p.engine.Offers().Start()
	}
}

func (all peers) close() {
	for _, p := range all {
		p.client.Close()
	}
}
