package cli

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/wg/ini"
)

var (
	// plainName is safe to quote: it is too short and too plain for a key.
	plainName = regexp.MustCompile(`^[A-Za-z_-]{1,20}$`)
	// keyLike allows for a few characters lost in copying.
	keyLike = regexp.MustCompile(`^[A-Za-z0-9+/]{40,44}=*$`)
	// linkLike allows for a link that was cleaned as a path.
	linkLike = regexp.MustCompile(`(?i)wgmux:/+v\d+/[a-z0-9]+`)
)

// flagError replaces the parser's errors, which quote values and name no fix.
func flagError(cmd *cobra.Command, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return usage.Bad(bad.GetFlag().Name, "%s", wanted(bad.GetFlag()))
	}
	if bad, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		name, _ := pflag.UnquoteUsage(bad.GetFlag())
		return usage.Bad(bad.GetFlag().Name, "the value is missing; write --%s %s", bad.GetFlag().Name, name)
	}
	if bad, ok := errors.AsType[*pflag.NotExistError](err); ok && bad.GetSpecifiedShortnames() == "" && plainName.MatchString(bad.GetSpecifiedName()) {
		nearest, _ := nearestFlag(cmd.Flags(), bad.GetSpecifiedName())
		return usage.Errorf("unknown flag --%s; the nearest that %s has is --%s", bad.GetSpecifiedName(), cmd.Name(), nearest.Name)
	}
	return usage.Errorf("unknown flag; write two dashes and a name from %q", cmd.CommandPath()+" --help")
}

// wanted says what a flag that has refused a value would take.
func wanted(flag *pflag.Flag) string {
	switch flag.Value.Type() {
	case "bool":
		return "give true or false"
	case "duration":
		return "give a time with its unit, as in 200ms"
	}
	return "give a whole number"
}

// noArgs is [cobra.NoArgs] without quoting the argument, which may be a URL
// with a password.
func noArgs(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return errors.New("an argument has no flag before it; repeat the flag for each value")
	}
	return nil
}

// nearestFlag ignores case, dashes and underscores. It returns --help only if
// there is no other flag.
func nearestFlag(flags *pflag.FlagSet, name string) (nearest *pflag.Flag, exact bool) {
	fold := strings.NewReplacer("-", "", "_", "").Replace
	name = fold(strings.ToLower(name[:min(len(name), 64)]))
	nearest = flags.Lookup("help")
	least := math.MaxInt
	flags.VisitAll(func(f *pflag.Flag) {
		d := ini.Distance(name, fold(f.Name))
		if len(name) > 2 && strings.Contains(fold(f.Name), name) {
			d = min(d, 1)
		}
		if d < least && f.Name != "help" {
			nearest = f
			least = d
		}
	})
	return nearest, least == 0
}

// hideKeys is for a key that was given in place of a name, which the system's
// errors then repeat.
func hideKeys(message string, cmd *cobra.Command) string {
	hide := func(s string) {
		s = strings.TrimSpace(s)
		if keyLike.MatchString(s) && s != strings.ToLower(s) {
			message = strings.ReplaceAll(message, s, "(a key)")
		}
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		for _, value := range flagValues(f) {
			hide(value)
		}
	})
	for _, arg := range cmd.Flags().Args() {
		hide(arg)
	}
	return linkLike.ReplaceAllString(message, "(a link)")
}

func flagValues(f *pflag.Flag) []string {
	if list, ok := f.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{f.Value.String()}
}

// unknownCommand is the root's check of its arguments.
func unknownCommand(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case !plainName.MatchString(args[0]):
		return errors.New("the first argument must be a command")
	}
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q; try %q", args[0], similar[0])
	}
	return fmt.Errorf("unknown command %q", args[0])
}

// checkInterface follows Linux's rule, and quotes nothing.
func checkInterface(name string) error {
	if runtime.GOOS == "windows" && !strings.ContainsFunc(name, unicode.IsControl) {
		return nil // adapters have names such as "Ethernet 2"
	}
	forbidden := func(r rune) bool { return r <= ' ' || r == '/' || r == ':' }
	dots := name == "." || name == ".."
	if len(name) > 15 || dots || strings.ContainsFunc(name, forbidden) {
		return errors.New("give an interface's name, as in wg0: at most 15 bytes, with no blank, slash or colon")
	}
	return nil
}
