package provision

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
)

// plan is Create on a machine with every port free, and writes nothing.
func plan(w Web, hosts ...string) (*Relay, error) {
	r := &Relay{Options: Options{Path: "/etc/wgmux/r.conf", Hosts: hosts, Web: w}, stem: "/etc/wgmux/r", webPath: randomPath(), plainPath: randomPath()}
	if err := r.tidy(hosts); err != nil {
		return nil, err
	}
	r.ports = testenv.Must(pickPorts(r.Options, func(string, int) bool { return true }))
	r.fallbacks = pickFallbacks(r.Options, func(string, string) bool { return true })
	_, err := r.setUpWeb()
	return r, err
}

func TestNoTwoRelaysLookTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := map[string]bool{}
	pages := map[string]bool{}
	for range 200 {
		name := inventName(random)
		names[name] = true
		pages[inventPage(random, "a.test")] = true
		if w := (Web{SNI: name}); w.tidy(nil) != nil || w.SNI != name {
			t.Errorf("%q is no server name", name)
		}
	}
	if len(names) < 199 || len(pages) < 200 {
		t.Errorf("200 relays have %d names and %d pages", len(names), len(pages))
	}
}

func TestWhichNameClientsAskFor(t *testing.T) {
	named := testcert.For(t, []string{"*.b.test", "c.test"})
	numbered := testcert.For(t, nil, net.IPv4(192, 0, 2, 2))
	for _, c := range []struct {
		web         Web
		hosts, want string
	}{
		{Web{}, "192.0.2.1 a.test d.test", "a.test a.test d.test"},
		{Web{SNI: " B.test."}, "192.0.2.1 a.test", "b.test b.test"},
		{Web{Cover: "b.test:8443"}, "192.0.2.1 a.test", "b.test b.test"},
		{Web{Cover: "192.0.2.9", SNI: "b.test"}, "192.0.2.1", "b.test"},
		{Web{Cert: named.CertFile, Key: named.KeyFile}, "192.0.2.1", "www.b.test"},
		{Web{Cert: named.CertFile, Key: named.KeyFile}, "192.0.2.1 c.test", "c.test c.test"},
		{Web{Cert: numbered.CertFile, Key: numbered.KeyFile}, "192.0.2.1 192.0.2.2", "192.0.2.2 192.0.2.2"},
	} {
		r := testenv.Must(plan(c.web, strings.Fields(c.hosts)...))
		var got []string
		for _, host := range r.Hosts {
			got = append(got, r.nameAt(host))
		}
		if strings.Join(got, " ") != c.want || r.id.pin == "" {
			t.Errorf("%+v at %s: got %q, with the pin %q", c.web, c.hosts, got, r.id.pin)
		}
	}
}

func TestACoverLeavesNothingThatShowsOurOwnSite(t *testing.T) {
	config := testenv.Must(plan(Web{Cover: "b.test"}, "192.0.2.1")).config()
	if strings.Contains(config, "quic:") || strings.Contains(config, "http:") || !strings.Contains(config, "&cover=b.test:443\n") {
		t.Errorf("the config is\n%s", config)
	}
}

func TestFourHostsFitALinkAndDelayNoPort443(t *testing.T) {
	const prefix = "2001:db8:1234:5678:9abc:def0:1234:567"
	r := testenv.Must(plan(Web{Front: "front.example.com"}, prefix+"1", prefix+"2", prefix+"3", prefix+"4"))
	via := r.vias()
	if _, err := (link.Link{Via: via, Secret: transport.Secret{1}, ServerKey: transport.Key{1}}).Encode(); err != nil {
		t.Error(err)
	}
	if i := slices.IndexFunc(via, func(url string) bool { return strings.HasPrefix(url, "wss:") }); i > 4 {
		t.Errorf("wss has turn %d", i+1)
	}
}

func TestASiteCannotPublishAKey(t *testing.T) {
	cert := testcert.New(t, "a.test")
	links := t.TempDir()
	site := filepath.Join(links, "site")
	key := filepath.Join(links, "key")
	testenv.Check(t, os.Symlink(filepath.Dir(cert.KeyFile), site))
	testenv.Check(t, os.Symlink(cert.KeyFile, key))
	for _, w := range []Web{
		{Site: "/"},
		{Site: site, Cert: cert.CertFile, Key: cert.KeyFile},
		{Site: filepath.Dir(cert.KeyFile), Cert: cert.CertFile, Key: key},
	} {
		if _, err := plan(w, "192.0.2.1"); !strings.Contains(fmt.Sprint(err), "anyone could fetch") {
			t.Errorf("%+v: got %v", w, err)
		}
	}
}
