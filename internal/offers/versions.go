package offers

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/wgmux/wgmux/internal/config"
)

// maxVersions caps the modules that a client remembers. None is ever evicted,
// since that would let a relay roll one back.
const maxVersions = 256

// A version is what a trusted key has said of one build of a module.
type version struct {
	name   string
	number uint64
	signer string // the key's ID
	module digest
}

// checkClaim takes the signature at its word. That can only refuse, and spares
// a download that would be in vain.
func (o offer) checkClaim(trust []config.TrustKey, past history) error {
	v := o.claim()
	switch {
	case v.signer == "":
		return errors.New("its module has no well-formed signature")
	case !trusted(trust, v.signer):
		return fmt.Errorf("its module is signed by key %s, which is not trusted", v.signer)
	}
	return past.admit(v, trust)
}

// A history is the newest version accepted of each module, from each signer.
// It outlasts the offers, so withdrawing one opens no way back.
type history []version

// admit compares across signers, so that a change of key is no way back
// either. A key that is no longer trusted has no say.
func (h history) admit(v version, trust []config.TrustKey) error {
	for _, seen := range h {
		switch {
		case seen.name != v.name || !trusted(trust, seen.signer):
		case seen.number > v.number:
			return fmt.Errorf("%s version %d is older than version %d, which this client has had", v.name, v.number, seen.number)
		case seen.number == v.number && seen.module != v.module:
			return fmt.Errorf("this client has had another build of %s version %d; sign this one with a higher version", v.name, v.number)
		}
	}
	if len(h) >= maxVersions && !slices.ContainsFunc(h, v.sameLine) {
		return fmt.Errorf(`this client remembers %d modules, which is the limit; see "wgmux module remove --forget"`, maxVersions)
	}
	return nil
}

func (v version) sameLine(other version) bool {
	return v.name == other.name && v.signer == other.signer
}

func (h *history) add(v version) {
	if i := slices.IndexFunc(*h, v.sameLine); i < 0 {
		*h = append(*h, v)
	} else if v.number > (*h)[i].number {
		(*h)[i] = v
	}
}

// A version is stored as the name of an empty file, which has no content to
// damage and needs no free block.
var versionFile = regexp.MustCompile(`^([a-z0-9_-]+)\.([0-9]+)\.([0-9A-F]{16})\.([0-9a-f]{64})\.seen$`)

func (v version) file() string {
	return fmt.Sprintf("%s.%d.%s.%v.seen", v.name, v.number, v.signer, v.module)
}

func parseVersion(file string) (v version, ok bool) {
	fields := versionFile.FindStringSubmatch(file)
	if fields == nil {
		return v, false
	}
	number, err := strconv.ParseUint(fields[2], 10, 64)
	v = version{name: fields[1], number: number, signer: fields[3]}
	return v, err == nil && v.module.UnmarshalText([]byte(fields[4])) == nil
}
