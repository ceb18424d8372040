package netlab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// A Process is a program that runs in the background.
type Process struct {
	t    testing.TB
	cmd  *exec.Cmd
	log  *os.File
	done chan struct{}
	err  error // set before done is closed
}

// Spawn starts a program. When the test ends it is killed, and its output is
// shown if the test failed.
func (h *Host) Spawn(argv ...string) *Process {
	h.t.Helper()
	p := &Process{t: h.t, cmd: h.command(context.Background(), argv), log: h.scratch(), done: make(chan struct{})}
	defer p.log.Close()
	p.cmd.Stdout = p.log
	p.cmd.Stderr = p.log
	testenv.Check(h.t, p.cmd.Start())
	go func() {
		p.err = p.cmd.Wait()
		close(p.done)
	}()
	h.t.Cleanup(func() {
		p.Kill()
		if log := p.Log(); h.t.Failed() {
			h.t.Logf("%s: %s\n%s", h.role, strings.Join(argv, " "), log[max(0, len(log)-8000):])
		}
	})
	return p
}

// Serve is Spawn, and waits until a UDP or TCP port is bound.
func (h *Host) Serve(port int, argv ...string) *Process {
	h.t.Helper()
	p := h.Spawn(argv...)
	p.WaitFor(fmt.Sprint("port ", port), func() bool { return h.Run("ss", "-Hlntu", fmt.Sprint("sport = :", port)) != "" })
	return p
}

// WaitFor is like the function [WaitFor], but fails at once if p exits first.
func (p *Process) WaitFor(what string, ready func() bool) {
	p.t.Helper()
	WaitFor(p.t, what, func() bool {
		select {
		case <-p.done:
			if !ready() {
				p.t.Fatalf("waiting for %s, but the program exited: %v", what, p.err)
			}
			return true
		default:
			return ready()
		}
	})
}

// Log returns what p has written so far, to both outputs.
func (p *Process) Log() string { return contents(p.log) }

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Kill is kill -9, and waits for the end.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.done
}

// Stop sends SIGTERM, and returns what Wait does.
func (p *Process) Stop() error {
	p.t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait waits for the end, and returns nil if the exit status was 0.
func (p *Process) Wait() error {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.t.Fatalf("gave up waiting for the end of %s", p.cmd)
	}
	return p.err
}
