package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wgmux/wgmux/internal/daemon/doctor"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
)

// A diagnosis is a report, and the test that checks it.
type diagnosis struct {
	doctor.Report
	t testing.TB
}

func (r *rig) doctor(flags ...[]string) diagnosis {
	r.t.Helper()
	d := diagnosis{t: r.t}
	out, err := r.Client.Try(r.command("doctor", "client", []string{"--json"}, slices.Concat(flags...))...)
	if json.Unmarshal([]byte(out), &d.Report) != nil || d.Works != (err == nil) {
		r.t.Fatalf("doctor: %v\n%s", err, out)
	}
	if strings.Contains(out, r.Client.PrivateKey) {
		r.t.Error("the report has the private key")
	}
	r.t.Log("\n" + out)
	return d
}

// patient is a proxy that knows no DNS server, or its doctor would ask the real machine's.
func (r *rig) patient(flags ...[]string) {
	r.t.Helper()
	blind := []string{"unshare", "--mount", "sh", "-c", `mount --no-mtab --bind /dev/null /etc/resolv.conf && exec "$@"`, "sh"}
	argv := r.command("proxy", "client", []string{"--listen", sidecar}, slices.Concat(flags...))
	waitForLog(r.Client.Spawn(append(blind, argv...)...), "point WireGuard here")
}

// forwarding makes the server a way to the rest of the lab.
func (r *rig) forwarding() {
	r.t.Helper()
	r.Server.Sysctl("net/ipv4/ip_forward", "1")
	r.Server.Sysctl("net/ipv6/conf/all/forwarding", "1")
	r.Server.Nft("table inet nat { chain out { type nat hook postrouting priority 100; oifname wan masquerade; }; }")
}

// alone returns the flags for a doctor with no client running.
func (r *rig) alone(schemes ...string) []string {
	return append(wireguard(r.Client.ConfigFile(netlab.TunnelOptions{})), r.via(netlab.Server4, schemes...)...)
}

// expect checks a candidate's connection, TLS, WireGuard and data, then its
// symptom, and that its advice has each phrase, or lacks one that starts with !.
func (d diagnosis) expect(name, stages string, symptom doctor.Symptom, phrases ...string) {
	d.t.Helper()
	i := slices.IndexFunc(d.Findings, func(f doctor.Finding) bool { return f.Name == name })
	if i < 0 {
		d.t.Fatalf("no finding for %s", name)
	}
	f := d.Findings[i]
	if got := fmt.Sprintf("%s,%s,%s,%s", f.Stages.Connection, f.Stages.TLS, f.Stages.WireGuard, f.Stages.Data); got != stages || f.Symptom != symptom {
		d.t.Errorf("%s: got %s and %q, want %s and %q", name, got, f.Symptom, stages, symptom)
	}
	for _, phrase := range phrases {
		if phrase, lacks := strings.CutPrefix(phrase, "!"); strings.Contains(fmt.Sprint(f.Detail, f.Causes), phrase) == lacks {
			d.t.Errorf("%s: has %q: %v", name, phrase, lacks)
		}
	}
}

type counters struct {
	Initiations, Responses, Unreachable int
	WrongKey                            int `json:"wrong_key"`
	WrongSecret                         int `json:"wrong_secret"`
	Rejected                            map[string]int
}

func (r *rig) counters() counters {
	r.t.Helper()
	var s struct{ Relay counters }
	r.check(json.Unmarshal([]byte(r.Server.Run(r.wgmux, "status", "--json", "--control", r.path("server.sock"))), &s))
	return s.Relay
}

// rose checks that the counters tell apart what the doctor says they do.
func (r *rig) rose(asPromised func(counters) bool) {
	r.t.Helper()
	if c := r.counters(); !asPromised(c) {
		r.t.Errorf("the relay's counters: %+v", c)
	}
}

func TestDoctorBesideARunningTunnel(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{})
	r.secret = true
	r.relay("veil", "wss", "quic", "lwo2", "tcp")
	r.Censor(netlab.BlockPort(ports["lwo2"]))
	r.forwarding()
	config := r.fullTunnel()
	r.patient(wireguard(config), r.via(netlab.Server4, "veil", "wss", "quic", "lwo2", "ss"), []string{
		"--kill-switch", "--via", fmt.Sprintf("tcp://%s:%d?control=off#tcp", netlab.Server4, ports["tcp"]),
	})
	r.Client.WgQuick("up", config)
	r.ping("before")
	before := r.counters().Initiations

	d := r.doctor()
	d.expect("veil", "ok,,ok,ok", "")
	d.expect("wss", "ok,ok,ok,ok", "")
	d.expect("quic", "ok,ok,ok,ok", "")
	d.expect("lwo2", "unknown,,failed,", "silent", "drops this flow", "!key", "!the secret is", "!stopped")
	d.expect("ss", "failed,,,", "closed_port")
	d.expect("tcp", "ok,,unknown,", "untested", "would disturb")
	r.ping("after")
	r.rose(func(c counters) bool { return c.Initiations == before })
}

func TestDoctorNamesFaults(t *testing.T) {
	t.Parallel()
	const silence = "unknown,,failed,"
	var all sync.WaitGroup // they mostly wait, so more may run at once than -parallel allows
	defer all.Wait()
	for name, test := range map[string]func(*rig){
		"closed ports, a wrong pin and a wrong path": func(r *rig) {
			r.relay("wss", "ws", "lwo1")
			r.cert = testcert.New(r.t)
			d := r.doctor(r.alone("lwo1", "veil", "tcp", "quic", "wss"), []string{"--via", "ws://" + netlab.Server4 + ":4006/other#ws"})
			d.expect("lwo1", "ok,,ok,ok", "")
			for _, name := range []string{"veil", "tcp", "quic"} {
				d.expect(name, "failed,,,", "closed_port", "the relay is stopped")
			}
			d.expect("wss", "ok,failed,,", "bad_tls", "pin")
			d.expect("ws", "ok,,failed,", "turned_away", "path")
		},
		"no name, no route, and a firewall here": func(r *rig) {
			r.Client.IP("route del ::/0 dev up0")
			r.Client.Nft("table inet f {\nchain out {\ntype filter hook output priority 0\nudp dport 4003 drop\n}\n}")
			d := r.doctor(r.alone("veil"), r.via(netlab.Server6, "tcp"), r.via("relay.test", "lwo2"), []string{"--resolver", netlab.Server4})
			d.expect("veil", "failed,,,", "forbidden", "wgmux down")
			d.expect("tcp", "failed,,,", "no_route")
			d.expect("lwo2", ",,,", "no_name", "--resolver")
		},
		"a wrong secret": func(r *rig) {
			r.relay("veil", "lwo2", "wss")
			r.check(os.WriteFile(r.path("secret"), []byte(r.Middle.PrivateKey), 0o600))
			d := r.doctor(r.alone("veil", "lwo2", "wss"))
			d.expect("veil", silence, "silent", "the secret is not", `"rejected" rises`, "!key")
			d.expect("lwo2", "ok,,ok,failed", "no_session", "the secret is not")
			d.expect("wss", "ok,ok,failed,", "turned_away", "secret")
			r.rose(func(c counters) bool { return c.WrongSecret > 0 && c.Rejected["veil"] > 0 && c.Rejected["wss"] > 0 })
		},
		"a wrong server key": func(r *rig) {
			r.relay("veil")
			r.Server.PublicKey = r.Middle.PublicKey
			r.doctor(r.alone("veil")).expect("veil", silence, "silent", "public key is wrong", "does not know this client", "secret", "stopped", "drops")
			r.rose(func(c counters) bool { return c.WrongKey > 0 && c.Initiations == 0 })
		},
		"a wrong client key": func(r *rig) {
			r.relay("tcp")
			r.Client.PrivateKey = r.Middle.PrivateKey
			r.doctor(r.alone("tcp")).expect("tcp", "ok,,failed,", "silent", "does not know this client", "!nothing listens")
			r.rose(func(c counters) bool { return c.Initiations > 0 && c.Responses == 0 && c.Unreachable == 0 })
		},
		"a wrong preshared key": func(r *rig) {
			r.relay("veil")
			r.Server.Run("wg", "set", r.Server.Tunnel, "peer", r.Client.PublicKey, "preshared-key", r.path("secret"))
			flags := r.alone("veil")
			r.doctor(flags).expect("veil", "ok,,failed,", "wrong_preshared_key", "PresharedKey")
			config, err := os.ReadFile(flags[1])
			r.check(err)
			key, err := os.ReadFile(r.path("secret"))
			r.check(err)
			r.check(os.WriteFile(flags[1], fmt.Appendf(config, "PresharedKey = %s\n", key), 0o600))
			r.doctor(flags).expect("veil", "ok,,ok,ok", "")
		},
		"an MTU hole": func(r *rig) {
			r.relay("veil")
			r.Censor("meta length > 1440 drop")
			r.doctor(r.alone("veil")).expect("veil", "ok,,ok,failed", "mtu_hole", "--path-mtu 1436", "MTU = 1376")
			r.doctor(r.alone("veil"), []string{"--path-mtu", "1436"}).expect("veil", "ok,,ok,ok", "")
		},
		"an MTU hole under TCP": func(r *rig) {
			r.relay("tcp")
			r.Censor("meta length > 1300 drop")
			r.doctor(r.alone("tcp")).expect("tcp", "ok,,ok,failed", "mtu_hole", "tcp_mtu_probing")
		},
		"a cap of 25 packets on TLS": func(r *rig) {
			r.relay("wss")
			r.Censor(netlab.BlockAfter(ports["wss"], 25))
			r.doctor(r.alone("wss")).expect("wss", "ok,ok,ok,failed", "stalls", "after its first packets")
		},
		"a cap of 25 packets": func(r *rig) {
			r.relay("veil", "lwo2")
			r.Censor(netlab.BlockAfter(ports["veil"], 25), netlab.BlockAfter(ports["lwo2"], 25))
			d := r.doctor(r.alone("veil"), []string{"--via", fmt.Sprintf("lwo2://%s:%d?control=off#lwo2", netlab.Server4, ports["lwo2"])})
			d.expect("veil", "ok,,ok,failed", "stalls", "after its first packets")
			d.expect("lwo2", "ok,,ok,failed", "stalls", "after its first packets")
		},
		"a tunnel that is up by another way": func(r *rig) {
			r.relay("veil")
			r.Client.WireGuard(netlab.TunnelOptions{Endpoint: fmt.Sprint(netlab.Server4, ":", netlab.WireGuardPort)})
			r.ping("direct")
			flags := r.alone("veil")
			r.check(os.Rename(flags[1], r.path("copy.conf")))
			d := r.doctor(flags, wireguard(r.path("copy.conf")))
			d.expect("veil", "unknown,,unknown,", "untested")
			if !strings.Contains(fmt.Sprint(d.Warnings), "may be in use") {
				r.t.Errorf("warnings: %q", d.Warnings)
			}
			r.rose(func(c counters) bool { return c.Initiations == 0 })
		},
		"a stopped WireGuard, through a client": func(r *rig) {
			r.relay("veil")
			r.Server.IP("link del %s", r.Server.Tunnel)
			r.client("tunnel", r.via(netlab.Server4, "veil"))
			r.Client.FirstPing(netlab.ServerInside4, patience/200)
			r.doctor().expect("veil", silence, "silent", "WireGuard is stopped", `"unreachable" rises`)
			r.rose(func(c counters) bool { return c.Unreachable > 0 })
		},
		"a loop, through a client": func(r *rig) {
			r.relay("veil")
			config := r.Client.ConfigFile(netlab.TunnelOptions{Endpoint: sidecar, Full: true})
			r.patient(wireguard(config), r.via(netlab.Server4, "veil"))
			r.Client.WgQuick("up", config)
			r.doctor().expect("veil", "failed,,,", "loop", "set FwMark")
		},
	} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				r := newRig(t, netlab.Options{})
				r.secret = true
				test(r)
			})
		})
	}
}
