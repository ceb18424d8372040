package bypass_test

import (
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/wgmux/wgmux/bypass"
)

func dial(hook bypass.Hook, network, address string) (net.Conn, error) {
	d := net.Dialer{Control: func(network, _ string, socket syscall.RawConn) error { return hook(network, socket) }}
	return d.Dial(network, address)
}

func TestJoinStopsAtTheFirstError(t *testing.T) {
	refused := errors.New("refused")
	calls := 0
	step := func(err error) bypass.Hook { return bypass.Func(func(uintptr) error { calls++; return err }) }
	_, err := dial(bypass.Join(step(nil), nil, step(refused), step(nil)), "udp", "127.0.0.1:9")
	if !errors.Is(err, refused) || calls != 2 {
		t.Errorf("got %v after %d calls, want %v after 2", err, calls, refused)
	}
}

func TestMissingInterfaceFailsTheDial(t *testing.T) {
	if _, err := dial(bypass.Interface("missing0"), "udp", "127.0.0.1:9"); err == nil || !strings.Contains(err.Error(), "missing0") {
		t.Errorf("got %v, want an error that names the interface", err)
	}
}
