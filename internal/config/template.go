package config

import (
	"regexp"
	"strings"
)

var expression = regexp.MustCompile(`\{[?&]?[\w,]+\}`)

// escapeTemplate takes a URL from after its scheme, and makes all of a URI
// template a part of the path. A parameter belongs to it if it has an expression.
func escapeTemplate(rest string) string {
	hide := strings.NewReplacer("?", "%3F", "&", "%26").Replace
	path, query, _ := strings.Cut(expression.ReplaceAllStringFunc(rest, hide), "?")
	var own []string
	separator := "%3F"
	for pair := range strings.SplitSeq(query, "&") {
		if strings.Contains(pair, "target_") && expression.MatchString(pair) {
			path += separator + pair
			separator = "%26"
		} else {
			own = append(own, pair)
		}
	}
	return path + "?" + strings.Join(own, "&")
}
