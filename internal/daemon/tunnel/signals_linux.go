package tunnel

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// A failure is a cause for stopping other than the user's wish.
type failure struct{ error }

// handleSignals leaves time to clean up, whatever the terminal or the user does.
// A second request to stop only cuts slow hooks short.
func (q *quickTunnel) handleSignals() (stop func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		requests := 0
		for received := range signals {
			if received == syscall.SIGHUP {
				q.fail(failure{errors.New("stopped by SIGHUP, as when the terminal is closed")})
				continue
			}
			requests++
			if requests == 2 {
				q.user.Note(`Cutting slow hooks short. If this process is killed, "wgmux down" puts the network back.`)
				q.tunnel.Hurry()
			}
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}
