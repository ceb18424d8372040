package people

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/transport"
)

// Remove shuts out the person with that name or, failing that, that public key.
func Remove(ctx context.Context, settings Settings, name string) error {
	return settings.change(ctx, func(s *server) error { return s.remove(name) })
}

func (s *server) remove(name string) error {
	person, err := s.find(name)
	if err != nil {
		return err
	}
	label := fmt.Sprintf("%q", cmp.Or(person.Name, person.PublicKey.String()))
	// The interface comes first, so that even a full disk keeps nobody in.
	if err := s.configure(wgtypes.PeerConfig{PublicKey: wgtypes.Key(person.PublicKey), Remove: true}); err != nil {
		return err
	}
	data, err := s.file.Without(person.PublicKey)
	if err == nil {
		err = s.write(data)
	}
	if err != nil && s.live != nil {
		return fmt.Errorf("%s is shut out only until WireGuard restarts, so mend this and run it again: %w", label, err)
	}
	if err != nil {
		return err
	}
	if s.live != nil {
		s.notef("Removed %s from %s, and from the running interface.", label, s.file.Path)
	} else {
		s.notef("Removed %s from %s. No interface of this machine runs with its key, so none was changed.", label, s.file.Path)
	}
	s.warnOfSaveConfig()
	s.notef(stillKnown, cmp.Or(s.Relay.SecretFile, "the relay's SecretFile"))
	return nil
}

const stillKnown = `
They still know the relay's address and any AmneziaWG settings, and from an invite or
a link also its secret. That opens no tunnel, but lets them recognise the relay's
traffic, and disturb sessions that they can see. To change the secret, write the output
of "wg genpsk" to %s, and reload the relay. Everyone else then
needs a new invite, or the new link from "wgmux link". Wait five minutes before you add
an address that they should not learn.`

func (s *server) find(name string) (Person, error) {
	matches := slices.DeleteFunc(s.people(), func(p Person) bool { return p.Name == "" || p.Name != name })
	key, keyErr := transport.ParseKey(name)
	if len(matches) == 0 && keyErr == nil {
		matches = slices.DeleteFunc(s.people(), func(p Person) bool { return p.PublicKey != key })
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return Person{}, usage.Errorf(`%s has %d peers named %q; give the public key of one, from "wgmux peer list --json"`, s.file.Path, len(matches), name)
	}
	return Person{}, usage.Errorf(`%s has no peer named %q; "wgmux peer list" shows each one's name, or else its key`, s.file.Path, name)
}
