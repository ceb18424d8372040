package resolve

import (
	"net/netip"
	"slices"
)

// maxConfirmed is room for both families, before and after a server's move.
// More would only send handshakes to the new owners of old addresses.
const maxConfirmed = 4

// A record is what is known of one name. Anyone on the way can forge an answer,
// so an answer never removes what is in Confirmed or Earlier.
type record struct {
	Name string `json:"name"`
	// Addrs are the first that the last look-up returned. Release 1 reads no
	// other field, so they include confirmed ones.
	Addrs []netip.Addr `json:"addresses"`
	// Confirmed have carried the tunnel, the latest first.
	Confirmed []netip.Addr `json:"confirmed,omitempty"`
	// Earlier is the first answer, from when another replaces it until an address
	// is confirmed. Release 1 did not note what worked, so that one may have.
	Earlier []netip.Addr `json:"earlier,omitempty"`
}

func (r record) valid() bool {
	bounded := len(r.Addrs) <= maxAddrs && len(r.Earlier) <= maxAddrs && len(r.Confirmed) <= maxConfirmed
	return bounded && len(r.Addrs) > 0 && allValid(slices.Concat(r.Addrs, r.Confirmed, r.Earlier))
}

// with returns an answer's addresses and the kept ones, in the order to try them.
// Those that are confirmed and in the answer lead. The rest take turns, so that
// neither a forgery nor a server's move costs more than one try.
func (r record) with(answer []netip.Addr) []netip.Addr {
	agreed := slices.DeleteFunc(slices.Clone(r.Confirmed), func(a netip.Addr) bool { return !slices.Contains(answer, a) })
	return distinct(slices.Concat(agreed, byTurns(answer, r.Confirmed, r.Earlier)))
}

// answered returns r after a look-up. It shares the lists that stay, so none is
// ever changed in place.
func (r record) answered(answer []netip.Addr) record {
	nothingKept := len(r.Confirmed) == 0 && len(r.Earlier) == 0
	if nothingKept && !sameSet(r.Addrs, answer) {
		r.Earlier = r.Addrs
	}
	r.Addrs = atMost(maxAddrs, r.with(answer))
	return r
}

// confirmed returns r after addr has carried the tunnel.
func (r record) confirmed(addr netip.Addr) record {
	front := []netip.Addr{addr}
	r.Addrs = atMost(maxAddrs, distinct(slices.Concat(front, r.Addrs)))
	r.Confirmed = atMost(maxConfirmed, distinct(slices.Concat(front, r.Confirmed)))
	r.Earlier = nil
	return r
}

// sameAddrs ignores order: servers rotate their answers, and a router's flash wears out.
func (r record) sameAddrs(other record) bool {
	return sameSet(r.Addrs, other.Addrs) && sameSet(r.Confirmed, other.Confirmed) && sameSet(r.Earlier, other.Earlier)
}
