package water

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero/api"

	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/wasm/sandbox"
)

var imports = []sandbox.Func{
	env("water_dial", "iiii:i", (*guest).dialNamed),
	env("water_dial_fixed", ":i", (*guest).dialFixed),
	env("water_accept", ":i", (*guest).accept),

	wasi("fd_read", "iiii:i", (*guest).fdRead),
	wasi("fd_write", "iiii:i", (*guest).fdWrite),
	wasi("poll_oneoff", "iiii:i", (*guest).poll),
	wasi("fd_close", "i:i", (*guest).fdClose),
	wasi("fd_seek", "iIii:i", (*guest).fdSeek),
	wasi("fd_fdstat_get", "ii:i", (*guest).fdStatus),
	wasi("fd_fdstat_set_flags", "ii:i", (*guest).fdSetFlags),
	wasi("fd_filestat_get", "ii:i", (*guest).fdStat),
	wasi("fd_prestat_get", "ii:i", (*guest).folderInfo),
	wasi("fd_prestat_dir_name", "iii:i", (*guest).folderName),
	wasi("path_filestat_get", "iiiii:i", (*guest).pathStat),
	wasi("path_open", "iiiiiIIii:i", (*guest).pathOpen),
}

// env makes a function of WATER's, which returns the network's descriptor or a
// negated errno.
func env(name, typ string, f func(*guest, []uint64) errno) sandbox.Func {
	return sandbox.Func{Module: "env", Name: name, Type: typ, Call: func(ctx context.Context, _ *sandbox.Instance, stack []uint64) {
		g := ctx.Value(guestKey{}).(*guest)
		if e := f(g, stack); e != 0 {
			stack[0] = api.EncodeI32(-int32(e))
			return
		}
		g.files[fdNetwork].kind = kindStream
		stack[0] = fdNetwork
	}}
}

// wasi makes a function that runs under the link's lock.
func wasi(name, typ string, f func(*guest, []uint64) errno) sandbox.Func {
	return sandbox.Func{Module: sandbox.WASI, Name: name, Type: typ, Call: func(ctx context.Context, in *sandbox.Instance, stack []uint64) {
		g := ctx.Value(guestKey{}).(*guest)
		g.mu.Lock()
		defer g.mu.Unlock() // a trap is a panic
		if g.ended != nil {
			in.Trap(g.ended)
		}
		stack[0] = uint64(f(g, stack))
	}}
}

func (g *guest) accept([]uint64) errno {
	switch {
	case g.ticket == nil:
		return errnoNoDevice
	case g.connected:
		return errnoBusy
	}
	g.connected = true
	g.attach(g.network())
	return 0
}

func (g *guest) dialFixed([]uint64) errno {
	switch {
	case g.dial == nil:
		return errnoNoDevice
	case g.connected:
		return errnoBusy
	}
	g.connected = true
	socket, err := g.dial(g.ctx)
	g.refusal = err
	if err != nil {
		return errnoNotConnected
	}
	g.attach(stream.NewSocket(socket)) // which keeps the kernel's queue short
	return 0
}

// dialNamed only compares the address. It is never looked up or dialled.
func (g *guest) dialNamed(args []uint64) errno {
	if g.dial == nil || g.connected {
		return g.dialFixed(nil)
	}
	network := g.text(args[0], args[1])
	address := g.text(args[2], args[3])
	if !isTCP(network) || !slices.ContainsFunc(g.addresses, func(a string) bool { return strings.EqualFold(a, address) }) {
		g.refusal = fmt.Errorf("it asked for %q at %q, and may connect only to tcp at %s", network, address, g.addresses[0])
		return errnoAccess
	}
	return g.dialFixed(nil)
}

func isTCP(network string) bool { return network == "tcp" || network == "tcp4" || network == "tcp6" }

// text joins the parts of a string, up to WATER's limit.
func (g *guest) text(vectors, count uint64) string {
	const limit = 256
	var text []byte
	for i := range uint32(count) {
		part := g.vector(vectors, i)
		text = append(text, part[:min(len(part), limit-len(text))]...)
	}
	return string(text)
}

// priceItem is the fuel for each element of an array that the host walks.
const priceItem = 50

// vector returns the memory that an element of an iovec array names.
func (g *guest) vector(array uint64, i uint32) []byte {
	g.in.Charge(priceItem)
	v := g.in.Argument(array+8*uint64(i), 8)
	return g.in.Argument(uint64(le.Uint32(v)), uint64(le.Uint32(v[4:])))
}

var le = binary.LittleEndian
