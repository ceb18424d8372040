// Package wasm runs disguises that come as signed WebAssembly modules.
//
// [Load] checks a module's signature and compiles it. [Module.Candidate] and
// [Module.Listen] then give both ends of its transport, over UDP.
//
// A module is not trusted even when it is signed. It sees only WireGuard's
// ciphertext and its own configuration, has no file or socket, and cannot
// choose where its datagrams go. Its memory, stack, instructions, timers, log
// lines and traffic are limited. One that traps or runs too long fails its own
// path; a listener starts it afresh. What no sandbox can check is whether the
// disguise is any good: a module can make its user easy to spot.
//
// Package [github.com/wgmux/wgmux/wasm/guest] is for writing modules in Go.
// docs/module-abi.md specifies the interface and the limits for any language.
package wasm
