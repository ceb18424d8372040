package cli

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/wgmux/wgmux/internal/edition"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"wgmux": func() { os.Exit(Main()) }})
}

// Every key and password in the scripts that must stay private has this in it.
const private = "HUSH"

func TestScripts(t *testing.T) {
	dir := "testdata"
	if edition.Small {
		dir += "/small"
	}
	testscript.Run(t, testscript.Params{
		Files:               testenv.Must(filepath.Glob(dir + "/*.txtar")), // not the records beside them
		RequireExplicitExec: true, Setup: setUp,
		Condition: func(name string) (bool, error) { return name == "root" && os.Geteuid() == 0, nil },
		Cmds:      map[string]func(*testscript.TestScript, bool, []string){"refuse": refuse, "await": await, "expand": expand, "isolate": isolate},
	})
}

func setUp(env *testscript.Env) error {
	env.Setenv("CLIENT", "--client-key=Y2xpZW50Y2xpZW50Y2xpZW50Y2xpZW50Y2xpZW50Y2w=")
	env.Setenv("SERVER", "--server-key=c2VydmVyc2VydmVyc2VydmVyc2VydmVyc2VydmVyc2U=")
	env.Setenv("KEY", strings.Repeat(private, 10)+"AAA=")
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	taken, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	env.Defer(func() { taken.Close() })
	env.Setenv("TAKEN", taken.LocalAddr().String())
	for _, name := range []string{"FREE1", "FREE2"} {
		address, err := testenv.FreeAddress()
		if err != nil {
			return err
		}
		env.Setenv(name, address)
	}
	// An empty module, which a script cannot spell.
	return os.WriteFile(filepath.Join(env.WorkDir, "m.wasm"), []byte("\x00asm\x01\x00\x00\x00"), 0o600)
}

// "refuse PATTERN ARG..." wants wgmux to exit with status 2, after one line
// that matches and has nothing private. With a ! it wants status 1.
func refuse(ts *testscript.TestScript, failure bool, args []string) {
	want := 2
	if failure {
		want = 1
	}
	err := ts.Exec("wgmux", args[1:]...)
	var problems []string
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != want {
		problems = append(problems, fmt.Sprintf("want exit status %d, got %v", want, err))
	}
	stderr := ts.ReadFile("stderr")
	if ts.ReadFile("stdout") != "" || strings.Count(stderr, "\n") != 1 {
		problems = append(problems, "want one line, on stderr")
	}
	if !regexp.MustCompile("^wgmux: " + args[0]).MatchString(stderr) {
		problems = append(problems, "the message does not match")
	}
	if strings.Contains(strings.ToUpper(stderr), private) {
		problems = append(problems, "the message shows a secret")
	}
	if problems != nil {
		ts.Fatalf("%s", strings.Join(problems, "; "))
	}
}

// "expand FILE" replaces the variables in a file.
func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

// "isolate FILE..." keeps those who read these relays' configs from the machine's own relay.
func isolate(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		text := strings.Replace(ts.ReadFile(name), "[Relay]\n", "[Relay]\nControl = none.sock\n", 1)
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(text), 0o600))
	}
}

// "await ARG..." repeats wgmux until it succeeds.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); ts.Exec("wgmux", args...) != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up")
		}
	}
}
