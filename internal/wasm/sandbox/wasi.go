package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"
)

// WASI is the name under which WASI preview 1 is imported. The runtime's own
// version is not used, because its functions sleep and take no fuel.
const WASI = "wasi_snapshot_preview1"

// WASI's error numbers.
const (
	errnoSuccess = 0
	errnoBadFile = 8
	errnoInvalid = 28
	errnoNoSys   = 52
)

var wasi = []Func{
	{WASI, "args_sizes_get", "ii:i", noStrings},
	{WASI, "args_get", "ii:i", returns(errnoSuccess)},
	{WASI, "environ_sizes_get", "ii:i", noStrings},
	{WASI, "environ_get", "ii:i", returns(errnoSuccess)},
	{WASI, "clock_time_get", "iIi:i", clockTimeGet},
	{WASI, "fd_write", "iiii:i", fdWrite},
	{WASI, "poll_oneoff", "iiii:i", pollOneoff},
	{WASI, "proc_exit", "i:", procExit},
	{WASI, "random_get", "ii:i", randomGet},
	{WASI, "sched_yield", ":i", returns(errnoSuccess)},
}

// refused is the rest of WASI. Standard libraries import these without need.
const refused = `clock_res_get proc_raise sock_accept sock_recv sock_send sock_shutdown
	fd_advise fd_allocate fd_close fd_datasync fd_fdstat_get fd_fdstat_set_flags
	fd_fdstat_set_rights fd_filestat_get fd_filestat_set_size fd_filestat_set_times
	fd_pread fd_prestat_get fd_prestat_dir_name fd_pwrite fd_read fd_readdir fd_renumber
	fd_seek fd_sync fd_tell path_create_directory path_filestat_get path_filestat_set_times
	path_link path_open path_readlink path_remove_directory path_rename path_symlink
	path_unlink_file`

// missingWASI returns a function that fails, for a part of WASI that is refused.
func missingWASI(module, name, typ string) (Func, bool) {
	if module != WASI || !strings.HasSuffix(typ, ":i") || !slices.Contains(strings.Fields(refused), name) {
		return Func{}, false
	}
	if strings.HasPrefix(name, "fd_") {
		return Func{module, name, typ, returns(errnoBadFile)}, true // which ends a search for open folders
	}
	return Func{module, name, typ, returns(errnoNoSys)}, true
}

func returns(errno uint64) func(context.Context, *Instance, []uint64) {
	return func(_ context.Context, _ *Instance, stack []uint64) { stack[0] = errno }
}

func noStrings(_ context.Context, in *Instance, stack []uint64) {
	clear(in.Argument(stack[0], 4))
	clear(in.Argument(stack[1], 4))
	stack[0] = errnoSuccess
}

func clockTimeGet(_ context.Context, in *Instance, stack []uint64) {
	const (
		realtime  = 0
		monotonic = 1
	)
	var now int64
	switch uint32(stack[0]) {
	case realtime:
		now = time.Now().UnixNano()
	case monotonic:
		now = int64(in.Clock())
	default:
		stack[0] = errnoInvalid
		return
	}
	binary.LittleEndian.PutUint64(in.Argument(stack[2], 8), uint64(now))
	stack[0] = errnoSuccess
}

func fdWrite(_ context.Context, in *Instance, stack []uint64) {
	const (
		stdout = 1
		stderr = 2
	)
	if fd := uint32(stack[0]); fd != stdout && fd != stderr {
		stack[0] = errnoBadFile
		return
	}
	written := 0
	for i := range uint64(uint32(stack[2])) {
		in.Charge(priceHostCall)
		vector := in.Argument(stack[1]+8*i, 8)
		b := in.Argument(uint64(binary.LittleEndian.Uint32(vector)), uint64(binary.LittleEndian.Uint32(vector[4:])))
		in.Output(b)
		written += len(b)
	}
	binary.LittleEndian.PutUint32(in.Argument(stack[3], 4), uint32(written))
	stack[0] = errnoSuccess
}

// pollOneoff never waits, so a guest that sleeps spins until its fuel is gone.
func pollOneoff(_ context.Context, in *Instance, stack []uint64) {
	clear(in.Argument(stack[3], 4))
	stack[0] = errnoSuccess
}

func procExit(_ context.Context, in *Instance, stack []uint64) {
	in.Trap(fmt.Errorf("it exited with status %d", uint32(stack[0])))
}

func randomGet(_ context.Context, in *Instance, stack []uint64) {
	b := in.Argument(stack[0], stack[1])
	in.Charge(4 * int64(len(b)))
	rand.Read(b)
	stack[0] = errnoSuccess
}
