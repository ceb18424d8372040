package e2e

import (
	"flag"
	"fmt"
	"runtime"
	"testing"
)

// TestMain runs more tests at once than Go would, since most of them only wait.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", fmt.Sprint(2*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	m.Run() // which parses the user's flags, so those win
}
