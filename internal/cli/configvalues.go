package cli

import (
	"errors"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/wgmux/wgmux/internal/wg/ini"
)

var (
	// A # that touches a URL on both sides starts its name, not a comment.
	urlComment = regexp.MustCompile(`(^#|[\s\pZ]#|#[\s\pZ]|#$).*`)
	// A comma may also be part of a password.
	nextURL = regexp.MustCompile(`[,\s\pZ]+([[:alnum:]]+://)`)

	booleans = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}
)

// valuesOf returns what an entry says, as the flag would take it.
func valuesOf(flag *pflag.Flag, e ini.Entry) ([]string, error) {
	value := e.Value
	isURL := flag.Name == "proxy" || (repeatable(flag) && strings.Contains(value, "://"))
	if isURL {
		value = urlComment.ReplaceAllString(e.Raw, "")
	}
	switch {
	case value == "":
		return nil, errors.New("the value is missing; give one, or remove the line")
	case strings.IndexAny(value, `"'“‘`) == 0:
		return nil, errors.New("quotes would be part of the value; remove them")
	case strings.Contains(value, " ;") || strings.Contains(value, "\t;") || strings.HasSuffix(value, ";"):
		return nil, errors.New("remove the ; and start any comment with #")
	case !isURL && (value[0] == '~' || strings.Contains(value, "$")):
		return nil, errors.New("~ and variables are not expanded; write the value itself")
	case flag.Value.Type() == "bool":
		value = strings.ToLower(value)
		if booleans[value] != "" {
			value = booleans[value]
		}
	case isURL && repeatable(flag):
		return splitList(nextURL.ReplaceAllString(strings.TrimRight(value, ", \t"), "\n$1"), "\n"), nil
	case repeatable(flag):
		return splitList(value, ","), nil
	}
	return []string{value}, nil
}

func splitList(list, separator string) (items []string) {
	for item := range strings.SplitSeq(list, separator) {
		items = append(items, strings.TrimFunc(item, ini.IsBlank))
	}
	return items
}

func repeatable(flag *pflag.Flag) bool { return flag.Value.Type() == "stringArray" }
