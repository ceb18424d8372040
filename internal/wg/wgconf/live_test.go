package wgconf

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// summary is what a file and a live interface have in common.
func summary(c *Config) (text string) {
	for _, p := range c.Peers {
		allowed := make([]string, len(p.AllowedIPs))
		for i, prefix := range p.AllowedIPs {
			allowed[i] = prefix.String()
		}
		slices.Sort(allowed)
		text += fmt.Sprintln(p.PublicKey, p.Endpoint, p.Keepalive, allowed)
	}
	return text + fmt.Sprintln(c.PublicKey, c.FwMark)
}

// Each file goes through "wg-quick strip" and "wg setconf", and is read back.
func TestAgreesWithWireGuardTools(t *testing.T) {
	host := netlab.New(t, netlab.Options{}).Client
	host.WireGuard(netlab.TunnelOptions{MTU: 1300})
	dir := t.TempDir()
	path := filepath.Join(dir, host.Tunnel+".conf")
	loadInside := func() (c *Config) {
		var err error
		host.Do(func() { c, err = load(host.Tunnel, dir) })
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	if c := loadInside(); c.PublicKey.String() != host.PublicKey || c.MTU != 1300 || c.Name != host.Tunnel || c.Path != "" {
		t.Errorf("the live interface reads as %+v", c)
	}
	for _, text := range []string{
		peer, head, "[peer]\r\npublickey=" + server + "\r\n" + head,
		head + "[ Peer ] # x\nPublic Key = " + server[:9] + " \t" + server[9:],
		head + "FwMark = 0xFF", head + "FwMark = 010", head + "FwMark = OFF", head + "FwMark = 0XFF", head + "FwMark = -1",
		head + "FwMark = 4294967296", head + "FwMark =", head + "ListenPort =", head + "ListenPort = 1 234",
		head + "SaveConfig = yes", head + "Address = 10.0.0.2\nDNS = a b\nMTU =\nTable = 5\nPreUp =",
		head + "; x", head + "Other = 1", head + "[Other]", head + "[Peer]", head + "PrivateKey = " + private[:42] + "B=",
		peer + "PresharedKey =", peer + "PresharedKey = " + preshared, peer + "MTU = 1420",
		peer + "AllowedIPs = 10.1.2.3/8, fd00::1\nAllowedIPs = 1 1.0.0.1/032",
		peer + "AllowedIPs = 10.0.0.0/33", peer + "AllowedIPs = 10.0.0.0/8 11.0.0.0/8", peer + "AllowedIPs = ::/0,,10.0.0.1",
		peer + "AllowedIPs = 10.0.0.1\n" + peer + "AllowedIPs = 10.0.0.2", peer + "AllowedIPs = 10.0.0.1\n" + peer,
		peer + "Endpoint = [2001:db8::1]:5", peer + "Endpoint = 2001:db8::1:5", peer + "Endpoint = [192.0.2.9]:5",
		peer + "Endpoint = 192.0.2.9", peer + "Endpoint = 192.0.2.9:", peer + "Endpoint = [::1:5", peer + "Endpoint =",
		peer + "PersistentKeepalive = Off", peer + "PersistentKeepalive = 65535", peer + "PersistentKeepalive = 65536",
	} {
		if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, refusal := host.Try("sh", "-ec", `wg-quick strip "$1" >"$1.wg"; wg setconf "$2" "$1.wg"`, "sh", path, host.Tunnel)
		c, err := Load(path)
		if (err == nil) != (refusal == nil) {
			t.Errorf("%q: we say %v, and wg says %v", text, err, refusal)
		} else if err == nil && summary(c) != summary(loadInside()) {
			t.Errorf("%q: we read\n%s\nand wg read\n%s", text, summary(c), summary(loadInside()))
		}
	}

	// This is how the interface looks during PreUp.
	host.Run("wg", "set", host.Tunnel, "private-key", "/dev/null")
	if err := os.WriteFile(path, []byte(peer), 0o600); err != nil {
		t.Fatal(err)
	}
	if c := loadInside(); c.Path != path {
		t.Errorf("an interface without a key did not give way to its file: %+v", c)
	}
}
