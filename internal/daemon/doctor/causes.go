package doctor

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/daemon/doctor/result"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/multiplexer"
)

// A Symptom is what was seen, as opposed to its causes.
type Symptom string

const (
	noName            Symptom = "no_name"
	loop              Symptom = "loop"
	forbidden         Symptom = "forbidden"
	noRoute           Symptom = "no_route"
	closedPort        Symptom = "closed_port"
	noConnection      Symptom = "no_connection"
	badProxy          Symptom = "proxy"
	badTLS            Symptom = "bad_tls"
	cutTLS            Symptom = "cut_tls"
	turnedAway        Symptom = "turned_away"
	silent            Symptom = "silent"
	noWireGuard       Symptom = "no_wireguard"
	wrongPresharedKey Symptom = "wrong_preshared_key"
	busy              Symptom = "busy"
	noSession         Symptom = "no_session"
	stalls            Symptom = "stalls"
	mtuHole           Symptom = "mtu_hole"
	untested          Symptom = "untested"
)

var (
	blocked = Cause{
		"the network or the server's firewall drops this flow, or nothing listens there", "no counter rises",
		"check that the relay runs and that the port is open; then try another scheme, port or network",
	}
	blockedReplies = Cause{
		"the network drops the replies", `"responses" rises`, "try another scheme, port or network",
	}
	dropped = Cause{
		"a filter lets the connection open, and then drops it", `no counter rises, or "responses" does`, blockedReplies.Next,
	}
	wrongSecret = Cause{
		"the secret is not the relay's", `"wrong_secret" or "rejected" rises`,
		"get the link, or the secret's file, from the server again",
	}
	wrongScheme = Cause{
		"the scheme or its password is not the listener's", `"junk" or "rejected" rises`,
		"compare the URL with the relay's --listen",
	}
	wrongServerKey = Cause{
		"the server's public key is wrong", `"wrong_key" or "junk" rises`,
		`compare the peer's PublicKey with "wg show" on the server`,
	}
	wrongClientKey = Cause{
		"the server does not know this client's key, or this clock was set back", `"initiations" rises, and "responses" does not`,
		`look for this client's public key in "wg show" on the server, and check the time here`,
	}
	notARelay = Cause{Cause: "the server is no wgmux relay", Next: "add control=off to the URL"}
	capped    = Cause{
		Cause: "a filter cuts each flow after its first packets",
		Next:  "try another scheme or port, a relay on another hosting network, or with TLS another server name (sni=)",
	}
	stopped = Cause{
		"WireGuard is stopped on the server, or on another port", `"unreachable" rises`,
		"start it, and compare its ListenPort with the relay's --forward",
	}
)

// plain holds the symptoms whose causes depend on nothing else.
var plain = map[Symptom][]Cause{
	noName:    {{Cause: "the name is wrong, or its look-up is blocked", Next: "check the name; or give the server's IP address, or another --resolver"}},
	loop:      {{Cause: "the tunnel's routes take wgmux's own packets", Next: "make that change, and restart the tunnel"}},
	forbidden: {{Cause: "this machine forbids the packets", Next: firewallAdvice()}},
	noRoute:   {{Cause: "there is no route to that address, or a firewall rejects it", Next: "check the address, and that this network has its family, IPv4 or IPv6"}},
	closedPort: {{
		Cause: "the relay is stopped or on another port, or a firewall rejects this one",
		Next:  `compare the URL with the listeners in "wgmux status" on the server, and open the port`,
	}},
	noConnection: {{Cause: blocked.Cause, Next: blocked.Next}},
	badProxy:     {{Cause: "the proxy opens no connection to the relay", Next: "mend what that message names; --proxy or HTTPS_PROXY gives the proxy"}},
	badTLS: {{
		Cause: "the certificate is not the expected one, the port speaks no TLS, or someone is intercepting",
		Next:  "get the link or pin from the server again; do not take it from the message above",
	}},
	cutTLS:      {{Cause: "a filter cuts TLS, perhaps by its server name", Next: "try another server name (sni=), or another scheme"}},
	turnedAway:  {{Cause: "the secret, token or path is not the relay's, or a web server in front cannot reach it", Next: `compare them; on the relay, "rejected" rises if the request arrives`}},
	noWireGuard: {wrongClientKey, wrongServerKey},
	wrongPresharedKey: {{
		Cause: "the PresharedKey differs, or only one end has it", Next: "give this peer the same one in both WireGuard configs",
	}},
	busy:   {{Cause: "WireGuard is under load, and limits handshakes", Next: `try again; on the relay, "cookies" shows how often`}},
	stalls: {capped},
}

func firewallAdvice() string {
	if runtime.GOOS == "windows" {
		return `check its firewall; the WireGuard app blocks wgmux if AllowedIPs has a /0, so take the config from "wgmux proxy --print-config"`
	}
	return `check its firewall; "wgmux down" removes a kill switch that was left closed`
}

// explain fills in f's causes. What other candidates have shown rules some out.
func (v *visit) explain(f *Finding, all []Finding) {
	switch f.Symptom {
	case silent:
		f.Causes = f.causesOfSilence(all)
	case noSession:
		f.Causes = []Cause{wrongSecret, notARelay, capped}
		if slices.ContainsFunc(all, f.provesSecret) {
			f.Causes = []Cause{capped, notARelay}
		}
	case mtuHole:
		f.Causes = []Cause{{Cause: "an MTU hole: the network drops large packets without a word", Next: f.adviseMTU()}}
	case untested:
		f.Detail = "WireGuard's answer was not tested, for lack of a handshake"
		if v.Status().State == multiplexer.Connected {
			f.Detail = "WireGuard's answer was not tested: a handshake would disturb the running tunnel"
		}
	default:
		f.Causes = plain[f.Symptom]
	}
}

func (f *Finding) sameServer(other Finding) bool { return other.to.Addr.Addr() == f.to.Addr.Addr() }

func (f *Finding) provesSecret(other Finding) bool { return other.acked && f.sameServer(other) }

func (f *Finding) causesOfSilence(all []Finding) []Cause {
	var keysRight, serverRuns bool
	for _, other := range all {
		if other.Stages.WireGuard == result.Passed {
			keysRight = true
			serverRuns = serverRuns || f.sameServer(other)
		}
	}
	causes := []Cause{blocked}
	switch {
	case f.Stages.Connection == result.Passed: // something listens, and its replies arrive
		causes = []Cause{dropped}
	case f.shook: // the relay counts no probes
		causes = append(causes, blockedReplies)
	}
	causes = append(causes, wrongScheme)
	if f.control && !slices.ContainsFunc(all, f.provesSecret) {
		causes = append(causes, wrongSecret)
	}
	if !keysRight {
		causes = append(causes, wrongServerKey, wrongClientKey)
	}
	if !serverRuns {
		causes = append(causes, stopped)
	}
	return causes
}

func (f *Finding) adviseMTU() string {
	const smallest = 1280 // of --path-mtu
	switch {
	case f.pathMTU >= smallest:
		return fmt.Sprintf("give --path-mtu %d to this client, and set MTU = %d or less in both WireGuard configs", f.pathMTU, f.packet-wire.KeepaliveSize)
	case f.to.Protocol == firewall.TCP:
		return "let TCP find the size: on Linux, set net.ipv4.tcp_mtu_probing=1 at both ends"
	}
	return "use a candidate over TCP, which can split packets"
}
