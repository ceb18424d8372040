//go:build small

package resolve

import (
	"errors"
	"strings"
	"unicode"
)

// toASCII does without the tables of IDNA, which take 0.3 MB.
func toASCII(name string) (string, error) {
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return "", errors.New("this small build of wgmux takes only ASCII names; write this one in its xn-- form")
	}
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || len(name) > 253 {
			return "", errNotName
		}
	}
	return strings.ToLower(name), nil
}
