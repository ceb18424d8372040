//go:build !small

package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/daemon/people"
)

func peerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "peer",
		Short: "Invite, list and remove the people who use a server",
		Args:  unknownCommand,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },

		SuggestionsMinimumDistance: 2,
	}
	cmd.AddCommand(peerAddCommand(), peerListCommand(), peerRemoveCommand())
	return cmd
}

func nameAndWireGuard(_ *cobra.Command, args []string) error {
	if len(args) != 2 {
		return errors.New("give a NAME, in quotes if it has blanks, and then the server's WGCONF, as in wg0")
	}
	return nil
}

func peerAddCommand() *cobra.Command {
	var forms inviteFlags
	var relay relayFlag
	var dns []string
	cmd := &cobra.Command{
		Use:   "add NAME WGCONF",
		Short: "Let a person in, and print their invite",
		Long: `Make keys and addresses for a person, and add them to the WireGuard server WGCONF:
to its file, its running interface and its relay. NAME is any text.

Only the invite goes to stdout. It is all that "wgmux up" needs. It holds the
person's private key, of which no copy is kept.`,
		Example: `  wgmux peer add laptop wg0
  wgmux peer add "Mum's phone" --amnezia --qr wg0`,
		Args: nameAndWireGuard,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := forms.check(); err != nil {
				return err
			}
			s, err := relay.settings(cmd, args[1])
			if err != nil {
				return err
			}
			newcomer := people.Newcomer{Name: args[0], DNS: dns, Amnezia: forms.amnezia}
			if err := people.Add(cmd.Context(), s, newcomer, func(text string) error { return forms.hand(cmd, text) }); err != nil {
				return err
			}
			s.Note(forms.advice() + " No copy is kept.")
			return nil
		},
	}
	forms.register(cmd)
	cmd.Flags().StringArrayVar(&dns, "dns", nil, "their DNS server's `IP`, or a search domain (repeatable; default: "+people.DefaultDNS+")")
	relay.register(cmd, daemon.ConfigDir+"/NAME.conf, for WGCONF's name")
	return cmd
}

func peerRemoveCommand() *cobra.Command {
	var relay relayFlag
	cmd := &cobra.Command{
		Use:   "remove NAME WGCONF",
		Short: "Shut a person out at once",
		Long: `Take a person out of the WireGuard server WGCONF: its running interface, and its
file. For a peer that has no name, give its public key.`,
		Example: "  wgmux peer remove laptop wg0",
		Args:    nameAndWireGuard,
		RunE: func(cmd *cobra.Command, args []string) error {
			return people.Remove(cmd.Context(), relay.settingsIfAny(cmd, args[1]), args[0])
		},
	}
	relay.register(cmd, daemon.ConfigDir+"/NAME.conf, for WGCONF's name")
	return cmd
}

func exportCommand() *cobra.Command {
	var forms inviteFlags
	var relay relayFlag
	cmd := &cobra.Command{
		Use:   "export CLIENT.conf",
		Short: "Turn a client's WireGuard config into an invite",
		Long: `Print an invite for a client that has a WireGuard config for this server already.
Nothing is changed. Hooks are left out.`,
		Example: "  wgmux export --amnezia --qr phone.conf",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one file: the client's WireGuard config")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := forms.check(); err != nil {
				return err
			}
			relays, err := relay.all(cmd)
			if err != nil {
				return err
			}
			text, err := people.Export(args[0], relays, forms.amnezia, terminal{cmd}.Note)
			if err != nil {
				return err
			}
			if err := forms.hand(cmd, text); err != nil {
				return err
			}
			fmt.Fprintln(cmd.ErrOrStderr(), forms.advice())
			return nil
		},
	}
	forms.register(cmd)
	relay.register(cmd, "the one in "+daemon.ConfigDir+" for the client's server")
	return cmd
}
