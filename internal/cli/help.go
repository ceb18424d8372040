package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
)

// addHelp adds cobra's help command. Left alone, that answers a name that it
// does not know with the general help, and succeeds.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"}) // it was just added
	help.Args = func(_ *cobra.Command, args []string) error {
		cmd, rest, _ := root.Find(args) // rest has what it did not find
		err := unknownCommand(cmd, rest)
		if err != nil && !cmd.HasSubCommands() {
			err = errors.New("give only the command's name")
		}
		if err != nil {
			return usage.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
		}
		return nil
	}
}

// addGroup has the help list commands under a title, in the order in which people meet them.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

func init() { cobra.EnableCommandSorting = false }
