// Package route asks the system where a packet would go, so that a routing
// loop can be named instead of suffered. On Linux it also watches the routes,
// and keeps marked packets out of a tunnel whose routes ignore the mark.
//
// wg-quick routes by mark only for a /0; two /1 routes, or the user's own under
// "Table = off", would take a sidecar's packets too. A Detour gives each address
// that would loop a host route in a table that only marked packets consult.
// Where nothing would loop, nothing is changed.
package route
