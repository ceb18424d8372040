package link

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/carrier/hello"
	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/transport"
)

const (
	maxVia     = 32
	maxOldVia  = 16 // release 1's limit
	maxAmnezia = 4  // besides those
	maxTrust   = 8
)

var (
	urlShape = regexp.MustCompile(`^([a-z][a-z0-9]{0,9})://[!-~]+$`)
	// Anything else would be taken for the name of a file.
	trustKey = regexp.MustCompile(`^RW[Q-T][A-Za-z0-9+/]{53}$`)
	// A link comes from someone else, so it may name no file or interface here.
	parameters = []string{"pin", "sni", "host", "token", "target", "control"}
)

// Check holds for what is written and for what is read. It leaves out the length.
func (l Link) Check() error {
	others := len(slices.DeleteFunc(slices.Clone(l.Via), config.IsAmnezia))
	if len(l.Via) == 0 || others > maxVia {
		return fmt.Errorf("a link has from 1 to %d URLs, not %d", maxVia, others)
	}
	if len(l.Via)-others > maxAmnezia {
		return fmt.Errorf("a link has at most %d awg:// URLs", maxAmnezia)
	}
	for i, url := range l.Via {
		if err := CheckURL(url); err != nil {
			return fmt.Errorf("URL %d of the link: %w", i+1, err)
		}
	}
	if len(l.Trust) > maxTrust {
		return fmt.Errorf("a link has at most %d trusted keys, not %d", maxTrust, len(l.Trust))
	}
	for i, key := range l.Trust {
		if !trustKey.MatchString(key) {
			return fmt.Errorf("trusted key %d of the link is not a minisign public key", i+1)
		}
	}
	switch {
	case l.Invite == nil:
		return nil
	case l.ServerKey == transport.Key{}:
		return errors.New("an invite needs the server's public key")
	}
	return l.Invite.Check()
}

// CheckURL returns an error unless a link can carry url.
func CheckURL(url string) error {
	switch shape := urlShape.FindStringSubmatch(url); {
	case shape == nil:
		return errors.New("want SCHEME://HOST:PORT in ASCII, with the scheme in lower case and no blank")
	case shape[1] == "udp":
		return errors.New("udp:// is bare WireGuard, which only the client's own --via may ask for")
	case shape[1] == "awg":
		server, err := config.ParseAmnezia(url)
		if err == nil && config.IsBareAmnezia(server.Options) {
			return config.ErrBareAmnezia
		}
		return err
	}
	url, profile := config.CutHello(url)
	if hello.IsFile(profile) {
		return errors.New("a link's hello= names no file")
	}
	url, _, _ = strings.Cut(url, "#")
	_, query, _ := strings.Cut(url, "?")
	if strings.Count("&"+query, "&sni=") > 1 { // release 1 would refuse the whole link
		return errors.New(`parameter "sni" is given twice; keep one`)
	}
	for pair := range strings.SplitSeq(query, "&") {
		if key, _, _ := strings.Cut(pair, "="); pair != "" && !slices.Contains(parameters, key) {
			return fmt.Errorf("a link carries only the parameters %s and hello; modules travel as offers", strings.Join(parameters, ", "))
		}
	}
	return nil
}
