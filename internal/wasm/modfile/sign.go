package modfile

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"aead.dev/minisign"
)

// The trusted comment. ParseComment skips fields that a later version may add.
const (
	commentPrefix = "wgmux-module "
	namePattern   = `[a-z0-9][a-z0-9_-]{0,63}`
)

var (
	validName    = regexp.MustCompile(`^` + namePattern + `$`)
	validComment = regexp.MustCompile(`^` + commentPrefix + `name=(` + namePattern + `) version=([0-9]+)( |$)`)
)

// Sign returns the content of a signature file for a module's code.
func Sign(code []byte, key minisign.PrivateKey, name string, version uint64) ([]byte, error) {
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("the name %q must be 1 to 64 of a-z, 0-9, - and _, and begin with a letter or digit", name)
	}
	// A Reader signs the hash, as minisign does by default.
	hashed := minisign.NewReader(bytes.NewReader(code))
	if _, err := io.Copy(io.Discard, hashed); err != nil {
		return nil, err
	}
	comment := fmt.Sprintf("%sname=%s version=%d", commentPrefix, name, version)
	return hashed.SignWithComments(key, comment, "signature of a wgmux module"), nil
}

// ParseComment reads a signature's trusted comment. One by stock minisign has
// no name, and version 0.
func ParseComment(comment string) (name string, version uint64, err error) {
	if !strings.HasPrefix(comment, commentPrefix) {
		return "", 0, nil
	}
	if fields := validComment.FindStringSubmatch(comment); fields != nil {
		if version, err := strconv.ParseUint(fields[2], 10, 64); err == nil {
			return fields[1], version, nil
		}
	}
	return "", 0, fmt.Errorf("the signature's comment %.100q has no valid name and version", comment)
}
