// Package detour keeps marked packets out of a tunnel whose routes ignore the
// mark. wg-quick routes by mark only for a /0; two /1 routes, or the user's own
// under "Table = off", would take a sidecar's packets too.
//
// Each address that would loop gets a host route in a table that only marked
// packets consult. Where nothing would loop, nothing is changed. Linux only.
package detour
