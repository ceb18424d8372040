package water

import "fmt"

// An errno is WASI's, not the system's.
type errno uint32

const (
	errnoAccess       = 2
	errnoAgain        = 6
	errnoBadFile      = 8
	errnoBusy         = 10
	errnoCanceled     = 11
	errnoInvalid      = 28
	errnoIO           = 29
	errnoTooManyFiles = 33
	errnoNoDevice     = 43
	errnoNoEntry      = 44
	errnoNotConnected = 53
	errnoPipe         = 64
	errnoProtocol     = 65
	errnoReadOnly     = 69
	errnoNoSeek       = 70
)

var errnoTexts = map[errno]string{
	errnoAccess: "permission denied", errnoBadFile: "bad file descriptor", errnoBusy: "busy",
	errnoCanceled: "cancelled", errnoInvalid: "invalid argument", errnoIO: "input/output error",
	errnoNoDevice: "no such device", errnoNoEntry: "no such file", errnoNotConnected: "not connected",
	errnoPipe: "broken pipe", errnoProtocol: "protocol error",
}

// A failure is an error that a module has returned.
type failure struct {
	export string
	errno  errno
}

func (f failure) Error() string {
	text := fmt.Sprintf("%s failed with WASI error %d", f.export, f.errno)
	if meaning, ok := errnoTexts[f.errno]; ok {
		text += " (" + meaning + ")"
	}
	if f.export == exportInit {
		text += "; check its configuration"
	}
	return text
}
