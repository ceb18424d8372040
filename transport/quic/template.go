package quic

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/yosida95/uritemplate/v3"
)

const defaultTemplate = pathPrefix + "{target_host}/{target_port}/"

// The template is not quoted, since a path may be a secret.
var errTemplate = errors.New("the path must be a URI template with {target_host} and {target_port}; remove it for the usual one")

func targetPath(template, target string) (string, error) {
	host, port, _ := net.SplitHostPort(target)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" {
		return "", fmt.Errorf("the target %q is not of the form host:port", target)
	}
	parsed, err := uritemplate.New(template)
	if err != nil || !strings.HasPrefix(template, "/") {
		return "", errTemplate
	}
	values := uritemplate.Values{"target_host": uritemplate.String(host), "target_port": uritemplate.String(port)}
	for name := range values {
		if !slices.Contains(parsed.Varnames(), name) {
			return "", errTemplate
		}
	}
	return parsed.Expand(values)
}
