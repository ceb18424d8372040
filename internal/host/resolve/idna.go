//go:build !small

package resolve

import "golang.org/x/net/idna"

// toASCII also lowers the case, and checks the lengths.
func toASCII(name string) (string, error) {
	profile := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.VerifyDNSLength(true))
	name, err := profile.ToASCII(name)
	if err != nil {
		return "", errNotName
	}
	return name, nil
}
