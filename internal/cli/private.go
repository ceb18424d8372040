package cli

import (
	"io"
	"os"
	"os/signal"
	"syscall"
)

// printPrivate also shuts other users out of a file that the shell has made.
func printPrivate(out io.Writer, text string) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that a closed pipe is an error, not the end
	file, isFile := out.(*os.File)
	if isFile {
		info, err := file.Stat()
		isFile = err == nil && info.Mode().IsRegular()
	}
	if isFile {
		_ = file.Chmod(0o600) // not every file system has modes
	}
	if _, err := io.WriteString(out, text); err != nil || !isFile {
		return err
	}
	return file.Sync() // a full disk may show only now
}
