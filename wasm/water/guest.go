package water

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/lobby"
	"github.com/wgmux/wgmux/internal/wasm/sandbox"
)

// minMemory spares TinyGo's modules, which start with 128 KiB, a collection
// every few packets.
const minMemory = 1 << 20

var errSlowStart = fmt.Errorf("it did not finish its handshake in %v", lobby.Timeout)

// A guest is the instance of one connection. It belongs to one goroutine.
type guest struct {
	role
	*conn
	in *sandbox.Instance

	// dial is set at a client, and addresses are the ways to write where it leads.
	dial      func(context.Context) (net.Conn, error)
	addresses []string
	connected bool  // it has had its one attempt
	refusal   error // why that failed

	files  [maxFiles]file
	lastFD uint32 // that was read from,
	streak int    // and for how many bytes in a row
	polled []subscription
	// midMessage is set from a read of the network until the next delivery.
	midMessage bool
}

type guestKey struct{}

// run serves the connection to its end. It calls ready, unless that is nil,
// when the module's handshake has succeeded.
func (g *guest) run(ready func()) {
	defer close(g.done)
	if g.ticket != nil {
		defer g.ticket.release()
	}
	err := g.runAndFree(func() error { return g.serve(ready) })

	g.mu.Lock()
	reason := cmp.Or(g.broken, io.EOF)
	if err != nil && g.broken == nil {
		reason = g.module.wrapError(err)
	}
	stopped := g.ended != nil
	g.mu.Unlock()
	// An error that a module returns may be any stranger's doing, and is no news.
	_, returned := errors.AsType[failure](err)
	crashed := err != nil && !returned && !stopped
	if crashed && g.ticket != nil {
		g.module.events.Print(slog.LevelWarn, "a module failed; its connection is closed", slog.Any("error", err))
	}
	_ = g.end(reason)
	timer := time.AfterFunc(linger, func() { g.abort(reason) })
	g.pumps.Wait()
	timer.Stop()
	g.abort(reason)
}

// runAndFree runs f, and then frees any instance that it has made.
func (g *guest) runAndFree(f func() error) error {
	release, err := g.module.retain(func() { g.abort(g.module.wrapError(errUnloaded)) })
	if err != nil {
		g.abort(g.module.wrapError(err))
		return err
	}
	defer release()
	defer func() {
		if g.in != nil {
			g.in.Close()
			g.in = nil
		}
	}()
	return f()
}

func (g *guest) serve(ready func()) error {
	timeout := time.AfterFunc(lobby.Timeout, func() { g.abort(g.module.wrapError(errSlowStart)) })
	defer timeout.Stop()
	if g.ticket != nil {
		select {
		case <-g.ticket.admitted:
		case <-g.ctx.Done():
			return g.ctx.Err()
		}
	}
	if err := g.initialize(); err != nil {
		return err
	}
	g.files[fdApp].kind = kindStream
	if _, err := g.call(g.export, fdApp); err != nil {
		return cmp.Or(g.refusal, err)
	}
	if !g.connected || g.refusal != nil {
		return cmp.Or(g.refusal, fmt.Errorf("%s returned without a connection", g.export))
	}
	g.files[fdControl].kind = kindStream
	if _, err := g.call(exportControl, fdControl); err != nil {
		return err
	}
	g.change(func() { g.used = true })
	timeout.Stop()
	if ready != nil {
		ready()
	}
	switch result, err := g.call(exportStart, 0); {
	case result == -errnoCanceled, result == -errnoPipe: // after a request to stop, and after EOF
		return nil
	case result > 0: // a failed poll
		return failure{exportStart, errno(result)}
	default:
		return err
	}
}

// initialize makes the instance, and has it read its configuration.
func (g *guest) initialize() (err error) {
	g.files[fdFolder].kind = kindFolder
	if g.in, err = g.module.program.Start(context.WithValue(context.Background(), guestKey{}, g)); err != nil {
		return err
	}
	g.in.Reserve(minMemory)
	for _, name := range []string{"_initialize", "_start"} {
		if f := g.in.Function(name); f != nil {
			if err := g.in.Call(f, nil); err != nil {
				return err
			}
			break
		}
	}
	_, err = g.call(exportInit, 0)
	return err
}

// call calls an export that has one result, and one parameter or none.
func (g *guest) call(name string, argument uint64) (int32, error) {
	values := []uint64{argument}
	if err := g.in.Call(g.in.Function(name), values); err != nil {
		return 0, err
	}
	result := int32(values[0])
	if result < 0 {
		return result, failure{name, errno(-result)}
	}
	return result, nil
}

// checkConfig finds out, without a socket, whether the module takes its configuration.
func (r role) checkConfig() error {
	g := &guest{role: r, conn: newConn(context.Background(), true), connected: true}
	defer g.cancel()
	defer time.AfterFunc(linger, func() { g.abort(fmt.Errorf("it did not start in %v", linger)) }).Stop()
	if err := g.runAndFree(g.initialize); err != nil {
		return r.module.wrapError(err)
	}
	return nil
}

// The rest is for host functions, which hold the link's lock.

// await waits until done, and reports whether that took any waiting. It stops
// the guest if the connection has ended.
func (g *guest) await(deadline time.Time, done func() bool) (waited bool) {
	for ; ; waited = true {
		if g.ended != nil {
			g.in.Trap(g.ended)
		}
		if done() || passed(deadline) {
			return waited
		}
		wait(&g.news, deadline)
	}
}

// refuel begins a new stretch of work. A guest gets one only for taking input or
// for really waiting, so no loop of host calls keeps it alive. If its stretches
// add up to too much, it is made to rest.
func (g *guest) refuel(extra int64) {
	if rest := g.time.spend(int64(g.in.Spent()) + extra); rest > 0 {
		g.await(time.Now().Add(rest), func() bool { return false })
	}
	g.in.Refuel()
}
