// Package water runs modules that were written for version 1 of WATER
// (github.com/refraction-networking/water), unmodified.
//
// Such a module disguises a byte stream over TCP. [Load] checks its signature
// and compiles it. [Module.Candidate] and [Module.Listen] then carry WireGuard
// through it, framed as in package tcp. [Dialer] and [Module.NewListener] carry
// anything else, in the shapes of package net.
//
// Each connection has an instance of the module to itself. An instance is not
// trusted even when it is signed. It has one socket, which the host chooses,
// and one file, its configuration. Its memory, stack, time, log lines and
// traffic are limited, and one that breaks a limit loses its connection. It
// reads and may change whatever is written to that connection, so write only
// what is encrypted and authenticated, as WireGuard's packets are.
//
// docs/module-abi.md has the limits.
package water
