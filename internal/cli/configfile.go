package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/wg/ini"
)

// sections are named after the commands that read them.
var sections = []string{"proxy", "tunnel", "up", "socks", "relay", "link"}

// borrows is the annotation of a command that also reads another's section, for
// the keys that both have.
const borrows = "borrows"

// configurable gives a command --config, for a file in WireGuard's syntax that
// has the command's flags as keys. Call it once RunE is set.
func configurable(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("config", "", "read these settings from `FILE`, as Key = Value lines; flags win")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := applyConfig(cmd)
		if err != nil {
			return err
		}
		return file.locate(run(cmd, args))
	}
	return cmd
}

// applyConfig sets a command's flags from its --config, if it has been given
// one. The result is never nil.
func applyConfig(cmd *cobra.Command) (*configFile, error) {
	flag := cmd.Flag("config")
	c := &configFile{cmd: cmd, path: flag.Value.String(), lines: map[string][]string{}}
	if !flag.Changed {
		return c, nil
	}
	file, err := ini.ReadFile(c.path)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return c, usage.Bad("config", "%w; name a file that this user can read", err)
	}
	if err == nil {
		err = c.apply(file)
	}
	if err != nil {
		return c, usage.Errorf("%w", err)
	}
	return c, nil
}

// A configFile sets the flags that the command line has left alone.
type configFile struct {
	cmd   *cobra.Command
	path  string
	lines map[string][]string // the lines that have set each flag
}

func (c *configFile) apply(file *ini.File) error {
	found := false
	own := c.section(file)
	lender := c.cmd.Annotations[borrows]
	for _, s := range file.Sections {
		switch name := strings.ToLower(s.Name); {
		case name == "interface" || name == "peer":
			return s.Errorf("this is WireGuard's own config; give it to --wireguard")
		case name != "" && !slices.Contains(sections, name):
			return s.Errorf("unknown section; write [Proxy], [Tunnel], [Up], [Socks], [Relay] or [Link]")
		case name != "" && name != own && name != lender:
			continue
		}
		for _, e := range s.Entries {
			if lender != "" && !strings.EqualFold(s.Name, own) && !c.mayBorrow(e, file) {
				continue
			}
			if err := c.set(e); err != nil {
				return e.Errorf("%w", err)
			}
			found = true
		}
	}
	if !found {
		return fmt.Errorf("%s has no settings for this command; put them under [%s]", c.path, keyOf(own))
	}
	return nil
}

// otherSections is the annotation of a command that reads another's settings.
const otherSections = "sections"

// section returns the name of the one that the command reads.
func (c *configFile) section(file *ini.File) string {
	names := strings.Fields(cmp.Or(c.cmd.Annotations[otherSections], c.cmd.Name()))
	for _, s := range file.Sections {
		if name := strings.ToLower(s.Name); slices.Contains(names, name) {
			return name
		}
	}
	return names[0]
}

// mayBorrow reports whether the command has the key, and its own section has not.
func (c *configFile) mayBorrow(e ini.Entry, file *ini.File) bool {
	flag, known := nearestFlag(c.cmd.Flags(), e.Key)
	return known && !slices.ContainsFunc(file.Entries(c.cmd.Name()), func(own ini.Entry) bool {
		other, _ := nearestFlag(c.cmd.Flags(), own.Key)
		return other == flag
	})
}

func (c *configFile) set(e ini.Entry) error {
	flag, exact := nearestFlag(c.cmd.Flags(), e.Key)
	key := keyOf(flag.Name)
	switch {
	case !exact && (e.Value == "" || !plainName.MatchString(e.Key)): // perhaps half of a secret
		return fmt.Errorf("want Key = Value; if this is part of the line above, join the two; if not, the nearest key is %s", key)
	case !exact:
		return fmt.Errorf("unknown key %q; the nearest that %s has is %s", e.Key, c.cmd.Name(), key)
	case flag.Name == "config":
		return errors.New("one config file cannot name another; remove this line")
	}
	values, err := valuesOf(flag, e)
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	earlier := c.lines[flag.Name]
	if flag.Changed && earlier == nil {
		return nil
	}
	_, isPaths := flag.Value.(*paths)
	if earlier != nil && !repeatable(flag) && !isPaths {
		return fmt.Errorf("%s is set on line %s too; keep one", key, earlier[0])
	}
	c.lines[flag.Name] = append(earlier, fmt.Sprint(e.Line))
	for _, value := range values {
		if c.cmd.Flags().Set(flag.Name, value) != nil {
			return fmt.Errorf("%s: %s", key, wanted(flag))
		}
	}
	return nil
}

// locate adds the file and lines to an error about a flag that they have set.
func (c *configFile) locate(err error) error {
	setting, ok := errors.AsType[*usage.SettingError](err)
	if !ok || c.lines[setting.Name] == nil {
		return err
	}
	return fmt.Errorf("%s:%s: %w", c.path, strings.Join(c.lines[setting.Name], ","), err)
}

// keyOf spells a flag's name as WireGuard would.
func keyOf(name string) (key string) {
	for word := range strings.SplitSeq(name, "-") {
		key += strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.NewReplacer("Fwmark", "FwMark", "Mtu", "MTU", "Lan", "LAN", "Wireguard", "WireGuard").Replace(key)
}
