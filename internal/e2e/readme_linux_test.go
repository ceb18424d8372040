package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// codeBlocks returns the lines of each code block of one language in a section.
func codeBlocks(t *testing.T, file, heading, language string) (blocks [][]string) {
	t.Helper()
	page, err := os.ReadFile("../../" + file)
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)\n```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, strings.Split(match[1], "\n"))
	}
	if blocks == nil {
		t.Fatalf("%s has no %s block under %q", file, language, heading)
	}
	return blocks
}

func TestReadmeEmbedsTheExample(t *testing.T) {
	example, err := os.ReadFile("../../multiplexer/client/example_new_test.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range codeBlocks(t, "README.md", "Embed", "go")[0] {
		if !strings.Contains(string(example), line+"\n") {
			t.Errorf("the compiled example lacks the README's line %q", line)
		}
	}
}

func TestReadmeSetUp(t *testing.T) {
	t.Parallel()
	commands := codeBlocks(t, "README.md", "Set up", "sh")
	if len(commands) != 2 || len(commands[0]) != 5 || len(commands[1]) != 1 {
		t.Fatalf("want five commands for the server and one for the client, got %q", commands)
	}
	s := newBareSite(t)
	s.Censor(netlab.OnlyTCP443)
	s.client.sh("mkdir /etc/wireguard") // as wireguard-tools does
	before := s.client.network()
	var printed []string
	for _, command := range commands[0][:4] {
		printed = append(printed, s.server.sh(command))
	}
	waitForLog(s.server.start(commands[0][4]), "msg=listening")
	invite := printed[2]
	keyboard, tty := terminal(t)
	up := s.client.start(commands[1][0] + " <" + tty)
	up.WaitFor("a prompt that hides the invite", func() bool { return strings.Contains(up.Log(), "Paste") && !echoes(keyboard) })
	fmt.Fprint(keyboard, invite)
	waitForLog(up, "Connected over")
	s.reachesInside()
	waitForLog(up, "Traffic has crossed")
	for _, line := range codeBlocks(t, "README.md", "Set up", "text")[0] {
		// How the others end depends on timing.
		if !strings.HasSuffix(line, "silent") && !strings.Contains(up.Log(), line+"\n") {
			t.Errorf("the output lacks the README's line %q", line)
		}
	}
	if p := s.people()[0]; p.Name != "laptop" || p.Path != "wss://:443" {
		t.Errorf("the list has %+v", p)
	}
	s.check(up.Stop())
	s.restored(before)
	if stored := s.client.sh("find /etc/wgmux /var/lib -type f -perm 600 -name 'wg0*' -exec cat {} +"); stored != invite {
		t.Errorf("the client has stored %q", stored)
	}
}

func TestALinkForAnExistingTunnel(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Censor(netlab.OnlyTCP443)
	s.client.writeWireGuard(directly)
	serverConfig := s.server.read(wg0)
	clientConfig := s.client.read(wg0)
	before := s.client.network()
	outside := s.Record()

	link := s.server.sh("wgmux init --host " + netlab.Server4 + " wg0")
	relay := s.server.start("wgmux relay --config /etc/wgmux/wg0.conf")
	waitForLog(relay, "msg=listening")
	keyboard, tty := terminal(t)
	up := s.client.start("wgmux up wg0 <" + tty)
	up.WaitFor("a prompt that hides the link", func() bool { return strings.Contains(up.Log(), "Paste") && !echoes(keyboard) })
	fmt.Fprint(keyboard, link[:100], "\n", link[100:]) // as mail wraps it
	waitForLog(up, "Connected over")
	if strings.Contains(up.Log(), "has crossed") {
		t.Error("a handshake was taken for traffic")
	}
	s.carries(up)
	s.check(s.echo().Exchange(256 << 10))
	secret := strings.TrimSpace(s.server.read("/etc/wgmux/wg0.secret"))
	shown := up.Log() + relay.Log() + s.client.sh("wgmux status --json") + s.server.sh("wgmux status --json")
	for _, private := range []string{link[20:60], secret, s.client.PrivateKey, s.server.PrivateKey} {
		if strings.Contains(shown, private) {
			t.Errorf("%q is in a log or a status", private)
		}
	}
	s.check(syscall.Kill(up.PID(), syscall.SIGINT))
	s.check(up.Wait())
	s.restored(before)

	// The second time, it asks for nothing.
	up = s.client.start("wgmux up wg0")
	s.carries(up)
	s.check(up.Stop())
	s.noBareWireGuard(outside)
	if s.server.read(wg0) != serverConfig || s.client.read(wg0) != clientConfig {
		t.Error("a WireGuard config was changed")
	}
	if again := s.server.sh("wgmux link wg0"); again != link || s.client.read("/etc/wgmux/wg0.link") != link {
		t.Errorf("init printed %q, and link %q; the client has stored %q", link, again, s.client.read("/etc/wgmux/wg0.link"))
	}
	for _, m := range []*machine{s.server, s.client} {
		if open := m.sh("find /etc/wgmux -perm /077"); open != "" {
			t.Errorf("other users have access to %s", open)
		}
	}
}
