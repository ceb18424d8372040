package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"testing"
)

// TestMain runs more tests at once than Go would, since most of them only wait.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", fmt.Sprint(2*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	if signal.Ignored(syscall.SIGHUP) {
		// Under nohup, the programs that we start would ignore it too. A handler is not inherited.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	m.Run() // which parses the user's flags, so those win
}
