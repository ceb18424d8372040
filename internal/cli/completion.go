package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wgmux/wgmux/internal/config"
)

// addCompletion adds the completion command. Its scripts hold no command or
// flag: they ask the program, so they cannot fall behind it.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"}) // it was just added
	cmd.Short = "Print a shell's completion script"
	// Without these, an unknown shell gets the help as its script.
	cmd.Args = unknownCommand
	cmd.RunE = root.RunE
	completeValues(root)
}

// completeValues goes by the words that the help has for values, such as FILE,
// so a new flag or command needs nothing here.
func completeValues(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if word, _ := pflag.UnquoteUsage(f); word != "" {
			_ = cmd.RegisterFlagCompletionFunc(f.Name, completerOf(word)) // refused if the flag has its own
		}
	})
	if cmd.ValidArgsFunction == nil && !cmd.HasSubCommands() {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
		if words := strings.Fields(cmd.Use); len(words) > 1 && cmd.ValidateArgs([]string{"x"}) == nil {
			cmd.ValidArgsFunction = completerOf(words[len(words)-1])
		}
	}
	for _, sub := range cmd.Commands() {
		completeValues(sub)
	}
}

func completerOf(word string) cobra.CompletionFunc {
	switch word {
	case "FILE", "PATH", "MODULE", "[SETTING=VALUE]...":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	case "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case "NAME|FILE", "WGCONF":
		return completeWireGuard
	case "URL":
		return completeScheme
	}
	return cobra.NoFileCompletions
}

func completeScheme(_ *cobra.Command, _ []string, typed string) (schemes []string, _ cobra.ShellCompDirective) {
	for _, name := range config.Schemes() {
		if strings.HasPrefix(name+"://", typed) {
			schemes = append(schemes, name+"://")
		}
	}
	return schemes, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
}

// completeWireGuard offers wg-quick's names. If none fits, the shell offers files.
func completeWireGuard(_ *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	files, _ := os.ReadDir("/etc/wireguard") // most users may not
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), ".conf"); ok && strings.HasPrefix(name, typed) {
			names = append(names, name)
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}
