package water

import "math"

// A guest's descriptors. Those after them are for its configuration.
const (
	fdStdout = 1 + iota
	fdStderr
	fdFolder
	fdApp
	fdNetwork
	fdControl

	maxFiles = 16
)

// The only file that there is.
const (
	configFolder = "/conf"
	configName   = "watm.cfg"
)

// A kind is one of WASI's file types.
type kind byte

const (
	kindClosed kind = 0
	kindFolder kind = 3
	kindConfig kind = 4
	kindStream kind = 6
)

const flagNonblocking = 4

type file struct {
	kind   kind
	flags  uint16
	offset int64
}

// file returns an open file, or nil.
func (g *guest) file(fd uint64) *file {
	if i := uint32(fd); i < maxFiles && g.files[i].kind != kindClosed {
		return &g.files[i]
	}
	return nil
}

// fdClose leaves the socket alone. That is closed when the module returns.
func (g *guest) fdClose(args []uint64) errno {
	f := g.file(args[0])
	if f == nil {
		return errnoBadFile
	}
	*f = file{}
	return 0
}

func (g *guest) fdSeek(args []uint64) errno {
	f := g.file(args[0])
	whence := uint32(args[2])
	switch {
	case f == nil:
		return errnoBadFile
	case f.kind != kindConfig:
		return errnoNoSeek
	case whence > 2:
		return errnoInvalid
	}
	offset := [...]int64{0, f.offset, int64(len(g.config))}[whence] + int64(args[1])
	if offset < 0 {
		return errnoInvalid
	}
	f.offset = offset
	le.PutUint64(g.in.Argument(args[3], 8), uint64(offset))
	return 0
}

func (g *guest) fdStatus(args []uint64) errno {
	f := g.file(args[0])
	if f == nil {
		return errnoBadFile
	}
	status := g.in.Argument(args[1], 24)
	le.PutUint64(status, uint64(f.kind)|uint64(f.flags)<<16)
	// C libraries ask for no more than these rights. Each call has its own checks.
	le.PutUint64(status[8:], math.MaxUint64)
	le.PutUint64(status[16:], math.MaxUint64)
	return 0
}

func (g *guest) fdSetFlags(args []uint64) errno {
	f := g.file(args[0])
	if f == nil {
		return errnoBadFile
	}
	f.flags = uint16(args[1]) & flagNonblocking
	return 0
}

func (g *guest) fdStat(args []uint64) errno {
	f := g.file(args[0])
	if f == nil {
		return errnoBadFile
	}
	g.stat(f.kind, args[1])
	return 0
}

func (g *guest) stat(k kind, address uint64) {
	stat := g.in.Argument(address, 64)
	clear(stat)
	stat[16] = byte(k)
	if k == kindConfig {
		le.PutUint64(stat[32:], uint64(len(g.config)))
	}
}

func (g *guest) isFolder(fd uint64) bool {
	f := g.file(fd)
	return f != nil && f.kind == kindFolder
}

func (g *guest) folderInfo(args []uint64) errno {
	if !g.isFolder(args[0]) {
		return errnoBadFile // which ends the search for open folders
	}
	le.PutUint64(g.in.Argument(args[1], 8), uint64(len(configFolder))<<32)
	return 0
}

func (g *guest) folderName(args []uint64) errno {
	if !g.isFolder(args[0]) {
		return errnoBadFile
	}
	copy(g.in.Argument(args[1], args[2]), configFolder)
	return 0
}

// find takes the arguments that all path functions begin with.
func (g *guest) find(args []uint64) errno {
	switch {
	case !g.isFolder(args[0]):
		return errnoBadFile
	case g.config == nil || string(g.in.Argument(args[2], args[3])) != configName:
		return errnoNoEntry
	}
	return 0
}

func (g *guest) pathStat(args []uint64) errno {
	e := g.find(args)
	if e == 0 {
		g.stat(kindConfig, args[4])
	}
	return e
}

func (g *guest) pathOpen(args []uint64) errno {
	if e := g.find(args); e != 0 {
		return e
	}
	if uint32(args[4]) != 0 { // create or truncate
		return errnoReadOnly
	}
	for fd := uint32(fdControl + 1); fd < maxFiles; fd++ {
		if g.files[fd].kind == kindClosed {
			g.files[fd] = file{kind: kindConfig}
			le.PutUint32(g.in.Argument(args[8], 4), fd)
			return 0
		}
	}
	return errnoTooManyFiles
}
