package daemon

import (
	"errors"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/host/files"
	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/transport"
)

// maxSecrets bounds what a stranger's packet costs a relay, which tries each.
const maxSecrets = 16

// maxSecretFile has room for a secret in any encoding.
const maxSecretFile = 1 << 10

func (c Common) loadSecrets(env *config.Env) error {
	if len(c.SecretFiles) > maxSecrets {
		return usage.Bad("secret-file", "give %d at most", maxSecrets)
	}
	for i, path := range c.SecretFiles {
		switch secret, err := readSecret("secret-file", path, c.Logger); {
		case err != nil:
			return err
		case i == 0:
			env.Secret = secret
		default:
			env.MoreSecrets = append(env.MoreSecrets, secret)
		}
	}
	return nil
}

// ReadAddressKey returns the key with which a relay signs its addresses, or zero for no path.
func ReadAddressKey(path string, env *config.Env) (transport.Secret, error) {
	if path == "" {
		return transport.Secret{}, nil
	}
	key, err := readSecret("address-key", path, env.Logger)
	switch {
	case err != nil:
		return key, err
	case len(env.Secrets()) == 0:
		return key, usage.Bad("address-key", "addresses travel under the secret; give --secret-file too")
	case slices.Contains(env.Secrets(), key):
		return key, usage.Bad("address-key", `that is a secret which clients know; make another with "wg genpsk"`)
	}
	return key, nil
}

func readSecret(setting, path string, log *slog.Logger) (transport.Secret, error) {
	if _, err := transport.ParseSecret(path); err == nil {
		return transport.Secret{}, usage.Bad(setting, "give the name of a file that holds the secret, not the secret itself")
	}
	data, err := files.Read(path, maxSecretFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return transport.Secret{}, usage.Bad(setting, `%w; make one with "wg genpsk"`, err)
	}
	if err != nil {
		return transport.Secret{}, usage.Bad(setting, "%w; name a file that holds only the secret", err)
	}
	text, _, _ := ini.Decode(data) // PowerShell's > writes UTF-16; what is not text is no key either
	secret, err := transport.ParseSecret(text)
	if err != nil {
		return secret, usage.Bad(setting, `%s: %w; make one with "wg genpsk"`, path, err)
	}
	WarnIfReadable(path, log)
	return secret, nil
}

// WarnIfReadable logs a warning if every user can read a file that holds a secret.
func WarnIfReadable(path string, log *slog.Logger) {
	if files.OpenToAll(path) {
		log.Warn("every user can read the secret; "+files.PrivacyAdvice, "file", path)
	}
}
