package water

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/firewall"
	a "github.com/wgmux/wgmux/internal/testkit/asm"
	"github.com/wgmux/wgmux/internal/wasm/sandbox"
)

var nonblocking = a.Seq(host("fd_fdstat_set_flags", fdApp, flagNonblocking), a.Drop)

var hostile = []struct {
	name   string
	body   a.Code
	reason string
}{
	{"loop", a.Forever(), "ran too long"},
	{"loop of yields", a.Forever(host("sched_yield"), a.Drop), "ran too long"},
	{"loop of empty reads", a.Seq(nonblocking, a.Forever(read(fdApp, 100))), "ran too long"},
	{"loop of empty writes", a.Forever(write(fdNetwork, 0)), "ran too long"},
	{"loop of empty sleeps", a.Forever(sleep(0)), "ran too long"},
	{"recursion", recurse, "nest too deep"},
	{"memory hog", a.Loop(a.Const(1), a.MemoryGrow, a.Const(sandbox.MaxMemory>>16), a.Less, a.BrIf(0)), "trapped: unreachable"},
	{"log flood", a.Seq(storeText(1024, "hi\x1b\n"), a.Forever(write(fdStderr, 4))), "ran too long"},
	{"network flood", a.Forever(write(fdNetwork, 1000)), "sent far more"},
	{"flood of single bytes", a.Forever(write(fdNetwork, 1)), "sent far more"},
	{"slow flood", a.Forever(write(fdNetwork, 1000), sleep(1)), "sent far more"},
	{"application flood", a.Forever(write(fdApp, 1000)), "delivered far more"},
	{"wild buffer", write(fdNetwork, -1), "outside its memory"},
	{"wild vectors", a.Seq(host("fd_write", fdNetwork, minMemory-16, -1, 8), a.Drop), "outside its memory"},
	{"wild subscriptions", a.Seq(host("poll_oneoff", -8, 0, 1, 8), a.Drop), "outside its memory"},
}

// collect keeps the collector busy, which hangs the process if a guest cannot be preempted.
func collect(t *testing.T) {
	go func() {
		for t.Context().Err() == nil {
			runtime.GC()
			time.Sleep(10 * time.Millisecond)
		}
	}()
}

func TestHostileModulesAreStopped(t *testing.T) {
	collect(t)
	for _, h := range hostile {
		t.Run(h.name, func(t *testing.T) {
			m, log := loadAssembled(t, bodies{exportStart: a.Seq(h.body, a.Unreachable)})
			for _, ends := range [][2]*Module{{m, nil}, {nil, m}} {
				inside, outside := connect(t, ends[0], ends[1], nil)
				if ends[0] == nil {
					inside, outside = outside, inside
				}
				delivered, err := io.Copy(io.Discard, inside)
				wantError(t, err, h.reason)
				sent := must(io.Copy(io.Discard, outside))(t)
				if limit := int64(2 * allowance); delivered > limit || sent > limit {
					t.Errorf("it delivered %d bytes and sent %d", delivered, sent)
				}
			}
			if n := log.Count("\n"); n > 25 || log.Count("\x1b") > 0 || log.Count("a module failed") != 1 {
				t.Errorf("the log has %d lines:\n%s", n, log)
			}
		})
	}
}

func TestHostileStarts(t *testing.T) {
	collect(t)
	for _, export := range []string{exportInit, exportDial, exportControl} {
		for reason, body := range map[string]a.Code{"ran too long": a.Forever(), "nest too deep": recurse, "trapped": nil} {
			m, _ := loadAssembled(t, bodies{export: a.Seq(body, a.Unreachable)})
			_, err := (&Dialer{Module: m}).Dial("tcp", listen(t, nil, nil).Addr().String())
			wantError(t, err, reason)
		}
	}
}

// virtual runs a guest in virtual time, on a pipe for a socket.
func virtual(t *testing.T, changes bodies, f func(t *testing.T, c *conn, peer net.Conn)) {
	path := save(t, assemble(changes))
	synctest.Test(t, func(t *testing.T) {
		m, _ := load(t, path)
		socket, peer := net.Pipe()
		defer peer.Close()
		dial := func(context.Context) (net.Conn, error) { return socket, nil }
		g := &guest{role: must(m.client(key))(t), conn: newConn(t.Context(), false), dial: dial}
		go g.run(nil)
		f(t, g.conn, peer)
		g.Close()
		<-g.done
	})
}

func TestModulesThatOnlyWait(t *testing.T) {
	asleep := a.Seq(a.Forever(sleep(1e9)), a.Unreachable)
	virtual(t, bodies{exportDial: asleep}, func(t *testing.T, c *conn, _ net.Conn) {
		_, err := c.Read(make([]byte, 1))
		wantError(t, err, "did not finish its handshake in 1m0s")
	})
	virtual(t, bodies{exportDial: asleep}, func(t *testing.T, c *conn, _ net.Conn) {
		start := time.Now()
		c.Close()
		if time.Since(start) != 0 {
			t.Error("Close waited for a handshake, with nothing to send")
		}
	})
	for body, want := range map[*a.Code]time.Duration{&asleep: linger, new(a.Seq(read(fdControl, 1), a.Const(0))): 0} {
		virtual(t, bodies{exportStart: *body}, func(t *testing.T, c *conn, _ net.Conn) {
			time.Sleep(time.Hour) // an idle connection has no limit
			start := time.Now()
			c.Close()
			if time.Since(start) != want {
				t.Errorf("Close took %v, want %v", time.Since(start), want)
			}
		})
	}
	path := save(t, assemble(bodies{exportInit: asleep}))
	synctest.Test(t, func(t *testing.T) {
		m, _ := load(t, path)
		_, err := m.Candidate("127.0.0.1:1", nil)
		wantError(t, err, "did not start in 5s")
	})
}

// A guest that naps between stretches of work is within the limit on each.
func TestWorkWithoutTrafficIsSlowedToATenth(t *testing.T) {
	const stretch = 8 * time.Millisecond // in fuel, at 1 for 2 bytes
	work := a.Seq(a.Const(2048, 0, 1e6), a.MemoryFill)
	body := a.Forever(bytes.Repeat(work, 16), sleep(1), write(fdNetwork, 1))
	virtual(t, bodies{exportStart: a.Seq(body, a.Unreachable)}, func(t *testing.T, c *conn, peer net.Conn) {
		const span = 5 * time.Second
		check(t, peer.SetDeadline(time.Now().Add(span)))
		rounds, err := io.Copy(io.Discard, peer)
		want := int64((time.Duration(maxTime) + span/idleShare) / stretch)
		if !errors.Is(err, os.ErrDeadlineExceeded) || rounds < want*3/4 || rounds > want+1 {
			t.Errorf("%d rounds and error %v, want about %d", rounds, err, want)
		}
		c.abort(net.ErrClosed)
	})
}

func TestTrafficWithinTheLimitsGoesOn(t *testing.T) {
	decoys := a.Seq(a.Forever(write(fdNetwork, 1000), sleep(5.2e8)), a.Unreachable)
	virtual(t, bodies{exportStart: decoys}, func(t *testing.T, _ *conn, peer net.Conn) {
		must(io.CopyN(io.Discard, peer, 1e6))(t)
	})
	for factor, ok := range map[int32]bool{multiple: true, multiple + 1: false} {
		padding := a.Seq(a.Forever(read(fdApp, 1000), write(fdNetwork, factor*1000)), a.Unreachable)
		virtual(t, bodies{exportStart: padding}, func(t *testing.T, c *conn, peer net.Conn) {
			var err error
			for i := 0; i < 500 && err == nil; i++ {
				err = transfer(c, peer, make([]byte, 1000), make([]byte, factor*1000))
			}
			if (err == nil) != ok {
				t.Errorf("at %d times the bytes, the error is %v", factor, err)
			}
			c.abort(net.ErrClosed)
		})
	}
}

func TestUnreadOutputIsLimited(t *testing.T) {
	decoys := a.Seq(a.Forever(write(fdNetwork, 1000), sleep(1e9)), a.Unreachable)
	virtual(t, bodies{exportStart: decoys}, func(t *testing.T, c *conn, _ net.Conn) {
		_, err := c.Read(make([]byte, 1))
		wantError(t, err, "what nobody reads")
	})
}

func TestWritesKeepTheirBoundaries(t *testing.T) {
	body := a.Seq(write(fdNetwork, 1), write(fdNetwork, 2), write(fdNetwork, 3), a.Const(0))
	virtual(t, bodies{exportStart: body}, func(t *testing.T, _ *conn, peer net.Conn) {
		for want := 1; want <= 3; want++ {
			if n := must(peer.Read(make([]byte, 10)))(t); n != want {
				t.Errorf("a write of %d bytes, want %d", n, want)
			}
		}
	})
}

func TestOnlyTheConfiguredEndpoint(t *testing.T) {
	configured := listen(t, nil, nil)
	other := listen(t, nil, nil)
	endpoint := firewall.Endpoint{Addr: configured.Addr().(*net.TCPAddr).AddrPort(), Protocol: firewall.TCP}
	naming := func(network, address string) a.Code {
		return a.Seq(storeText(64, network), storeText(128, address),
			store(0, 64, int32(len(network)), 128, 3, 131, int32(len(address)-3)), host("water_dial", 0, 1, 8, 2))
	}
	again := a.Seq(host("water_dial_fixed"), a.Drop, host("water_dial_fixed"))
	for _, c := range []struct {
		body   a.Code
		reason string
	}{
		{naming("tcp", endpoint.Addr.String()), ""},
		{naming("tcp", "Relay.example:443"), ""},
		{naming("tcp", other.Addr().String()), "may connect only to tcp at relay.example:443"},
		{naming("udp", endpoint.Addr.String()), `asked for "udp"`},
		{naming("tcp", strings.Repeat("x", 300)), strings.Repeat("x", 256) + `", and`},
		{again, "(busy)"},
		{host("water_accept"), "(no such device)"},
		{a.Const(fdNetwork), "without a connection"},
	} {
		m, _ := loadAssembled(t, bodies{exportDial: nil, exportDialFixed: c.body})
		candidate := must(m.Candidate("relay.example:443", nil))(t)
		if path, err := candidate.Dial(t.Context(), candidate.Dialer(endpoint.Addr, nil)); c.reason == "" {
			must(path, err)(t).Close()
		} else {
			wantError(t, err, c.reason)
		}
	}

	m, _ := loadAssembled(t, bodies{exportAccept: naming("tcp", other.Addr().String())})
	_, server := connect(t, nil, m, nil)
	_, err := server.Read(make([]byte, 1))
	wantError(t, err, "(no such device)")

	check(t, other.(*net.TCPListener).SetDeadline(time.Now().Add(50*time.Millisecond)))
	if _, err := other.Accept(); err == nil {
		t.Error("a module reached another address")
	}
}

// FuzzHostCalls makes any series of calls, with any arguments. A fault of the
// host's own would show as a runtime error.
func FuzzHostCalls(f *testing.F) {
	for i := range available {
		f.Add([]byte{byte(i), fdNetwork, 0, 1, 8, 0, 0, 0, 0, 0, byte(i), fdFolder, 0xff, 0x80, 0xff, 1, 1, 1, 1, 1})
	}
	f.Add([]byte{14, fdFolder, 0, 64, 8, 0, 0, 0, 0, 16, 7, 7, 0x7f, 2, 16, 0, 0, 0, 0, 0, 3, 7, 0, 1, 16, 0, 0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, script []byte) {
		body := a.Seq(store(0, 1024, 100), storeText(64, configName))
		for script = script[:min(len(script), 400)]; len(script) >= 10; script = script[10:] {
			i := int(script[0]) % len(available)
			params, _, _ := strings.Cut(available[i].Type, ":")
			for j, typ := range params {
				body = a.Seq(body, a.Const(int32(int8(script[1+j]))))
				if typ == 'I' {
					body = append(body, 0xac) // i64.extend_i32_s
				}
			}
			body = a.Seq(body, a.Call(i), a.Drop)
		}
		virtual(t, bodies{exportStart: a.Seq(body, a.Const(0))}, func(t *testing.T, c *conn, _ net.Conn) {
			check(t, c.SetDeadline(time.Now().Add(time.Second)))
			if _, err := io.ReadAll(c); err != nil && strings.Contains(err.Error(), "runtime error") {
				t.Error(err)
			}
		})
	})
}
