package wasm_test

import (
	"bytes"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	a "github.com/wgmux/wgmux/internal/testkit/asm"
	"github.com/wgmux/wgmux/internal/wasm/abi"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/wasm"
)

var data = transporttest.Data(1, 1, 100)

// ticking asks for a timer at once, and then after each, which runs body.
func ticking(body a.Code) bodies {
	again := a.Seq(a.Const(0), callSetTimer)
	return bodies{"wgmux_open": a.Seq(again, a.Const(0)), "wgmux_timer": a.Seq(again, body)}
}

func TestBatchesOfAnySize(t *testing.T) {
	m, _ := loadAssembled(t, nil)
	var want [][]byte
	for i := range 300 {
		want = append(want, transporttest.Data(1, uint64(i), []int{32, 1452, 60000, 9000}[i%50%4]))
	}
	client := newClient(t, m)
	got := client.decode(client.encode(slices.Insert(slices.Clone(want), 7, make([]byte, abi.DataSize+1))...)...)
	if !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("%d of %d packets came back, or not the same; failure %v", len(got), len(want), client.failed())
	}
}

func TestWindow(t *testing.T) {
	for _, window := range []int32{4, 16, abi.MaxWindow} {
		// It fills the second and third windows, forwards the second input, and
		// then the third without its first byte.
		second := abi.OutputsOffset + int32(abi.OutputSize)
		m, _ := loadAssembled(t, bodies{"wgmux_window": a.Const(window), "wgmux_decode": a.Seq(
			a.Const(abi.DataOffset+window, 'x', 2*window), a.MemoryFill, outputs(1, 1, 1, abi.Forward), a.Drop,
			store(second, 1), store(second+4, 299), store(second+8, abi.ForwardPart+2), a.Const(2),
		)})
		memory := bytes.Repeat([]byte("."), 1000)
		got := newClient(t, m).decode(memory[:300], memory[300:302], memory[400:700])
		want := [][]byte{[]byte("xx"), []byte(strings.Repeat("x", int(window)-1) + strings.Repeat(".", 300-int(window)))}
		if !slices.EqualFunc(got, want, bytes.Equal) || bytes.Count(memory, []byte("x")) != 2+int(window) {
			t.Errorf("window %d: got %q, from %s", window, got, memory)
		}
	}
}

func TestTrafficIsAMultipleOfWireGuards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, log := loadAssembled(t, bodies{"wgmux_encode": outputs(10, 0, int32(len(data)), abi.Send)})
		client := newClient(t, m)
		given := 0
		sent := 0
		for range 5000 {
			given += weight(data)
			sent += weight(client.encode(data)...)
		}
		if want := 4*given + wasm.Allowance; sent > want || sent < want-weight(data) || client.failed() != nil {
			t.Errorf("sent %d bytes for %d, want about %d; failure %v", sent, given, want, client.failed())
		}
		if log.Count("over its budget") == 0 {
			t.Error("the log does not say so")
		}
	})
}

func TestNoFloodCanBeSavedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := loadAssembled(t, bodies{"wgmux_encode": a.Const(0), "wgmux_decode": outputs(10, 0, 1000, abi.Send)})
		client := newClient(t, m)
		for range 10000 {
			client.encode(data)
		}
		time.Sleep(time.Hour)
		for range 100 {
			client.decode(data)
		}
		if sent := weight(client.take()...); sent < 64<<10 || sent > 64<<10+wasm.Allowance {
			t.Errorf("sent %d bytes in a burst", sent)
		}
	})
}

func TestDecoysGetTheAllowance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := loadAssembled(t, ticking(outputs(1, 0, 500, abi.Send)))
		client := newClient(t, m)
		time.Sleep(10 * time.Second)
		sent := weight(client.take()...)
		if want := wasm.Allowance + 10*wasm.AllowanceRate; sent > want || sent < want-1000 {
			t.Errorf("sent %d bytes, want about %d", sent, want)
		}
		client.close()
		time.Sleep(time.Minute)
		if len(client.take()) > 0 {
			t.Error("the timer outlived its flow")
		}
	})
}

func TestRelayIsNoAmplifier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eager := ticking(outputs(1, 0, 10, abi.Send))
		eager["wgmux_decode"] = outputs(5, 0, 10, abi.Send)
		m, _ := loadAssembled(t, eager)
		stranger := newEnd(t, must(m.RelayCodecs(nil))(t))
		stranger.decode(data)
		time.Sleep(10 * time.Second)
		if sent := weight(stranger.take()...); sent == 0 || sent > weight(data) {
			t.Errorf("a stranger sent %d bytes, and got %d", weight(data), sent)
		}
		cookie := transporttest.Cookie(1)
		stranger.encode(cookie)
		time.Sleep(time.Second)
		if weight(stranger.take()...) > weight(cookie) {
			t.Error("a cookie reply earned the flow more than the stranger sent")
		}
		stranger.encode(data)
		time.Sleep(time.Second)
		if weight(stranger.take()...) < 5000 {
			t.Error("there is no allowance after WireGuard has answered")
		}
	})
}

func TestTimerRate(t *testing.T) {
	// Some 15 million of fuel, which buys 150 ms of rest.
	costly := a.Loop(a.Get(2), a.Const(1), a.Add, a.Set(2), a.Get(2), a.Const(15e6/12), a.Less, a.BrIf(0))
	for _, c := range []struct {
		work        a.Code
		least, most int
	}{{nil, 99, 100}, {costly, 5, 9}} {
		synctest.Test(t, func(t *testing.T) {
			m, _ := loadAssembled(t, ticking(a.Seq(c.work, outputs(1, 0, 0, abi.Send))))
			client := newClient(t, m)
			time.Sleep(time.Second)
			if n := len(client.take()); n < c.least || n > c.most {
				t.Errorf("%d timers in a second, want %d to %d; failure %v", n, c.least, c.most, client.failed())
			}
		})
	}
}

func TestTimerRateOfARelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := loadAssembled(t, ticking(outputs(1, 0, 0, abi.Send)))
		newCodec := must(m.RelayCodecs(nil))(t)
		ends := make([]*end, 1000)
		for i := range ends {
			ends[i] = newEnd(t, newCodec)
			ends[i].encode(data)
		}
		time.Sleep(time.Second)
		timers := 0
		for _, e := range ends {
			timers += len(e.take())
		}
		if timers < 9000 || timers > 11000 {
			t.Errorf("%d timers in a second, want about 10000", timers)
		}
	})
}

func TestTimerCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cancelling := ticking(outputs(1, 0, 0, abi.Send))
		cancelling["wgmux_decode"] = a.Seq(a.Const(-1), callSetTimer, a.Const(0))
		m, _ := loadAssembled(t, cancelling)
		client := newClient(t, m)
		client.decode(data)
		time.Sleep(time.Second)
		if len(client.take()) > 0 {
			t.Error("it fired")
		}
	})
}

func TestRelayRestartsAtABoundedRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, log := loadAssembled(t, bodies{
			"wgmux_open":   a.Seq(store(free, 1), a.Const(0)),
			"wgmux_encode": a.Seq(a.Const(free), a.Load, a.If(passOn(abi.Send), a.Return), a.Unreachable), // only once opened
			"wgmux_decode": a.Unreachable,
		})
		newCodec := must(m.RelayCodecs(nil))(t)
		user := newEnd(t, newCodec)
		user.encode(data)
		for range 2000 {
			stranger := newEnd(t, newCodec)
			stranger.decode(data)
			stranger.close()
			time.Sleep(time.Millisecond)
		}
		if n := log.Count("will start it afresh"); n < 7 || n > 9 {
			t.Errorf("%d restarts in 2 s", n)
		}
		time.Sleep(wasm.RestartDelay + time.Millisecond)
		if len(user.encode(data)) != 1 || user.failed() != nil {
			t.Errorf("a user's flow did not survive: %v", user.failed())
		}
	})
}

func TestHandlesAreReusedAndLimited(t *testing.T) {
	// Each datagram is the flow's handle.
	m, _ := loadAssembled(t, bodies{"wgmux_encode": a.Seq(a.Const(free), a.Get(0), a.Store, outputs(1, free, 4, abi.Send))})
	newCodec := must(m.RelayCodecs(nil))(t)
	ends := []*end{}
	handles := map[string]bool{}
	for range wasm.MaxFlows {
		e := newEnd(t, newCodec)
		ends = append(ends, e)
		handles[string(e.encode(data)[0])] = true
	}
	last := newEnd(t, newCodec)
	if len(handles) != wasm.MaxFlows || len(last.encode(data)) > 0 {
		t.Errorf("%d handles, or one too many", len(handles))
	}
	want := ends[9].encode(data)
	ends[9].close()
	if got := last.encode(data); !slices.EqualFunc(got, want, bytes.Equal) || len(ends[9].encode(data)) > 0 {
		t.Errorf("got handle %x, want %x from the closed flow", got, want)
	}
}

func TestFailEndsOneFlow(t *testing.T) {
	m, _ := loadAssembled(t, bodies{"wgmux_decode": a.Seq(a.Const(abi.DataOffset, 3), callFail, a.Const(0))})
	newCodec := must(m.RelayCodecs(nil))(t)
	failing := newEnd(t, newCodec)
	other := newEnd(t, newCodec)
	other.encode(data)
	failing.decode([]byte("bye"))
	if err := failing.failed(); err == nil || !strings.HasSuffix(err.Error(), ": bye") || len(failing.encode(data)) > 0 {
		t.Errorf("got %v, or the flow goes on", err)
	}
	if len(other.encode(data)) != 1 {
		t.Error("another flow ended too")
	}
}

func TestCloseEndsPaths(t *testing.T) {
	m, _ := loadAssembled(t, nil)
	listener := must(m.Listen("127.0.0.1:0", nil))(t)
	defer listener.Close()
	candidate := must(m.Candidate(listener.Addr().String(), nil))(t)
	path := must(candidate.Connect(t.Context(), nil))(t)
	defer path.Close()
	m.Close()
	if err := path.Receive(func([][]byte) {}); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Receive: got %v, want net.ErrClosed", err)
	}
	if _, err := candidate.Connect(t.Context(), nil); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a later dial: got %v, want net.ErrClosed", err)
	}
}
