package netlab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// CPU returns the processor time that p's present threads have used.
func (p *Process) CPU() (sum time.Duration) {
	p.t.Helper()
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.PID()))
	testenv.Check(p.t, err)
	for _, file := range files {
		var used time.Duration
		if text, err := os.ReadFile(file); err == nil { // or the thread has ended
			_, err = fmt.Sscan(string(text), &used)
			testenv.Check(p.t, err)
		}
		sum += used
	}
	return sum
}

// PeakMiB returns the most memory that p has had resident.
func (p *Process) PeakMiB() float64 { return p.memory("VmHWM:") }

// ResidentMiB returns what p has resident now.
func (p *Process) ResidentMiB() float64 { return p.memory("VmRSS:") }

// PrivateMiB returns what p has resident now, less the pages of files.
func (p *Process) PrivateMiB() float64 { return p.memory("RssAnon:") }

func (p *Process) memory(field string) (size float64) {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	testenv.Check(p.t, err)
	_, rest, _ := strings.Cut(string(status), field)
	_, err = fmt.Sscan(rest, &size)
	testenv.Check(p.t, err)
	return size / 1024
}
