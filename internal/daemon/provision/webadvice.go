package provision

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// webAdvice says what strangers will see, and what that still needs.
func (r *Relay) webAdvice() string {
	var b strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&b, "\n"+format+"\n", args...) }
	switch {
	case r.Cover != "":
		say("Clients ask for %s, and strangers are passed on to %s. There is no quic or\n"+
			"http, which could not do that. Release 1 and the small build connect only by UDP.", r.id.name, r.Cover)
	case r.ACME != "":
		say("The relay will get a certificate for %s when it starts, and renew it. That\n"+
			"must lead to this server's TCP port 443. Clients need not wait for it.", r.id.name)
	case r.id.distrust != nil:
		say("This system does not trust the certificate for %s, so the link pins its key:\n"+
			"keep that key when you renew. The reason is: %v.", r.id.name, r.id.distrust)
	case r.Cert != "":
		say("Clients check the certificate for %s by their own roots, so a renewal may change its key.", r.id.name)
	case r.id.isInvented:
		say("Clients ask for the made-up name %s, and its certificate is\n"+
			"self-signed. A filter can check both; --acme, --cert and --cover do better.", r.id.name)
	default:
		say("The certificate for %s is self-signed, which a filter can check;\n--acme, --cert and --cover do better.", r.id.name)
	}
	if r.Site == r.inventedSite() {
		say("Strangers see a made-up page. Put your own in %s.", r.Site)
	} else if _, err := os.Stat(filepath.Join(r.Site, indexFile)); err != nil && r.hasFolder() {
		say("Warning: %s has no %s, so strangers get 404.", r.Site, indexFile)
	}
	if r.Front != "" {
		say("Have %s pass WebSockets and POST under %s, uncached,\nto this server's port %d by HTTPS.", r.Front, r.webPath, r.wss)
	}
	if slices.ContainsFunc([]string{r.Cert, r.Key, r.Site}, isHidden) && !isHidden(r.Path) {
		say("The systemd unit cannot read /home, /root or /tmp. To use it, keep your files elsewhere.")
	}
	return b.String()
}

func isHidden(path string) bool {
	return slices.ContainsFunc([]string{"/home/", "/root/", "/tmp/"}, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}
