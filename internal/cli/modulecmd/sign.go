package modulecmd

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"aead.dev/minisign"
	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/wasm/modfile"
)

type signer struct {
	keyFile, passwordFile, name string
	version                     uint64
}

func newSign() *cobra.Command {
	var s signer
	cmd := &cobra.Command{
		Use:   "sign --key FILE --version N MODULE",
		Short: "Sign a module, into MODULE" + modfile.SignatureSuffix,
		Args:  arguments(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return s.sign(cmd, args[0]) },
	}
	cmd.Flags().StringVar(&s.keyFile, "key", "", "the `FILE` with a minisign secret key")
	cmd.Flags().StringVar(&s.passwordFile, "password-file", "", "decrypt the key with the first line of `FILE`")
	cmd.Flags().StringVar(&s.name, "name", "", "the module's `NAME` (default: its file's, without .wasm)")
	cmd.Flags().Uint64Var(&s.version, "version", 0, "a number `N` from 1, higher for each release")
	return cmd
}

func (s *signer) sign(cmd *cobra.Command, path string) error {
	if s.keyFile == "" || s.version == 0 {
		return usage.Errorf("give --key FILE, and --version N with a number from 1")
	}
	code, err := os.ReadFile(path)
	if err != nil {
		return usage.Errorf("%w", err)
	}
	if !bytes.HasPrefix(code, []byte("\x00asm")) {
		return usage.Errorf("%s is not a WebAssembly module", path)
	}
	key, err := s.readKey()
	if err != nil {
		return err
	}
	name := cmp.Or(s.name, strings.TrimSuffix(filepath.Base(path), ".wasm"))
	signature, err := modfile.Sign(code, key, name, s.version)
	if err != nil {
		return usage.Errorf("%w; choose one with --name", err)
	}
	if err := os.WriteFile(path+modfile.SignatureSuffix, signature, 0o644); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s: %s, version %d, signed by key %016X\n", path+modfile.SignatureSuffix, name, s.version, key.ID())
	return nil
}

func (s *signer) readKey() (key minisign.PrivateKey, err error) {
	text, err := os.ReadFile(s.keyFile)
	if err != nil {
		return key, usage.Bad("key", "%w", err)
	}
	if !minisign.IsEncrypted(text) {
		if key.UnmarshalText(text) != nil {
			return key, usage.Bad("key", "%s does not hold a minisign secret key", s.keyFile)
		}
		return key, nil
	}
	if s.passwordFile == "" {
		// minisign encrypts even with an empty password.
		if key, err = minisign.DecryptKey("", text); err != nil {
			return key, usage.Bad("key", "%s is encrypted; give --password-file", s.keyFile)
		}
		return key, nil
	}
	password, err := readPassword(s.passwordFile)
	if err != nil {
		return key, err
	}
	if key, err = minisign.DecryptKey(password, text); err != nil {
		return key, usage.Bad("key", "cannot decrypt %s: the password is wrong, or the file is damaged", s.keyFile)
	}
	return key, nil
}
