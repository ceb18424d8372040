package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/daemon/provision"
	"github.com/wgmux/wgmux/internal/edition"
)

// advise says what init has done for the interface of that name, and what comes next.
func (f *initFlags) advise(out io.Writer, relay *provision.Relay, name string) {
	_, err := os.Stat("/run/systemd/system")
	hasSystemd := err == nil
	wireguard := shellWord(relay.WireGuard)

	fmt.Fprintln(out, relay.Advice())
	if f.create {
		fmt.Fprintf(out, "Wrote %s, whose own port need not be open. Start WireGuard:\n  wg-quick up %s\n", relay.New.Path, wireguard)
		if hasSystemd && relay.WireGuard == name {
			fmt.Fprintf(out, "or, to have it start at boot too:\n  systemctl enable --now wg-quick@%s\n", name)
		}
		for _, program := range [][2]string{{"wg-quick", "wireguard-tools"}, {"nft", "nftables"}} {
			if _, err := exec.LookPath(program[0]); err != nil {
				fmt.Fprintf(out, "That needs %s, so first install %s.\n", program[0], program[1])
			}
		}
		fmt.Fprintf(out, "A firewall such as ufw or Docker's must let traffic from %s be forwarded.\n\n", name)
	} else if err := daemon.CheckForward(relay.Forward, relay.ServerKey); err != nil {
		fmt.Fprintf(out, "Warning: %v.\n\n", err)
	}

	fmt.Fprintf(out, "Start the relay:\n  wgmux relay --config %s\n", shellWord(relay.Path))
	if hasSystemd && f.output == "" {
		fmt.Fprintf(out, "or, with wgmux's units installed:\n  systemctl enable --now wgmux-relay@%s\n", name)
	}

	if f.output != "" {
		wireguard = "--relay " + shellWord(relay.Path) + " " + wireguard
	}
	if edition.Small {
		fmt.Fprint(out, "\nInvite each device, with the full build of wgmux:\n")
	} else {
		fmt.Fprint(out, "\nInvite each device:\n")
	}
	fmt.Fprintf(out, "  wgmux peer add laptop %s\n", wireguard)
	if f.amnezia != "" {
		fmt.Fprintf(out, "  wgmux peer add phone --amnezia --qr %s\n", wireguard)
	}
	fmt.Fprint(out, "\nOn a client that has a WireGuard config, run \"wgmux up\" and paste this link. It holds the secret.\n")
}

// shellWord quotes a path for a command that the user will paste.
func shellWord(path string) string {
	if strings.Trim(strings.ToLower(path), "abcdefghijklmnopqrstuvwxyz0123456789/._-") == "" {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
