package modulecmd

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"aead.dev/minisign"
	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
)

func newKeygen() *cobra.Command {
	var passwordFile string
	cmd := &cobra.Command{
		Use:   "keygen NAME",
		Short: "Make a signing key: NAME.key, which is secret, and NAME.pub",
		Long: "Make a signing key in minisign's format, and print the public key, which is the value of --trust.\n" +
			"Without --password-file, only its file mode protects NAME.key.",
		Args: arguments(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			public, err := keygen(args[0], passwordFile)
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), public)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&passwordFile, "password-file", "", "encrypt the secret key with the first line of `FILE`")
	return cmd
}

func keygen(name, passwordFile string) (minisign.PublicKey, error) {
	public, secret, err := minisign.GenerateKey(rand.Reader)
	if err != nil {
		return public, err
	}
	secretText, err := marshalSecret(secret, passwordFile)
	if err != nil {
		return public, err
	}
	publicText, err := public.MarshalText()
	if err != nil {
		return public, err
	}
	if err := create(name+".key", secretText, 0o600); err != nil {
		return public, err
	}
	if err := create(name+".pub", publicText, 0o644); err != nil {
		os.Remove(name + ".key")
		return public, err
	}
	return public, nil
}

func marshalSecret(key minisign.PrivateKey, passwordFile string) ([]byte, error) {
	if passwordFile == "" {
		// The library's comment would claim that the key is encrypted.
		text, err := key.MarshalText()
		return bytes.Replace(text, []byte("minisign encrypted secret key"), []byte("minisign secret key, not encrypted"), 1), err
	}
	password, err := readPassword(passwordFile)
	if err != nil {
		return nil, err
	}
	if password == "" {
		return nil, usage.Bad("password-file", "the first line of %s is empty", passwordFile)
	}
	return minisign.EncryptKey(password, key)
}

func readPassword(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", usage.Bad("password-file", "%w", err)
	}
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return string(bytes.TrimSuffix(line, []byte("\r"))), nil
}

// create never replaces a file, since a lost key cannot be made again.
func create(path string, line []byte, mode os.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return usage.Errorf("%w", err)
	}
	_, err = f.Write(append(line, '\n'))
	if err = errors.Join(err, f.Close()); err != nil {
		os.Remove(path)
	}
	return err
}
