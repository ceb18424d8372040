package provision

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestPortsGiveWay(t *testing.T) {
	for _, c := range []struct {
		options   Options
		taken     []string
		quic, wss int
		advice    string
	}{
		{Options{}, nil, 443, 443, "443/tcp"},
		{Options{NoQUIC: true}, nil, 0, 443, "443/tcp"},
		{Options{WireGuardPort: 443}, nil, 8443, 443, "UDP port 443 is taken"},
		{Options{}, []string{"udp443", "tcp443"}, 8443, 8443, "proxy_pass"},
	} {
		p, err := pickPorts(c.options, func(network string, port int) bool { return !slices.Contains(c.taken, fmt.Sprint(network, port)) })
		if err != nil || p.quic != c.quic || p.wss != c.wss || p.veil < 10000 || (p.ws != 0) != (c.wss != 443) {
			t.Errorf("%+v: got %+v, %v", c, p, err)
		}
		if advice := (&Relay{ports: p}).Advice(); !strings.Contains(advice, c.advice) || strings.Contains(advice, "quic") != (c.quic != 0) {
			t.Errorf("%+v: the advice is\n%s", c, advice)
		}
	}
	if _, err := pickPorts(Options{}, func(string, int) bool { return false }); err == nil {
		t.Error("no error with every port taken")
	}
}
