package multiplexer_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"
)

var genuineAddr = netip.MustParseAddr("192.0.2.1")

func TestTheOrderOfLookUpsDoesNotChooseThePath(t *testing.T) {
	for name, test := range map[string]struct {
		firstTakes time.Duration
		want       string
	}{"a little slower": {150 * ms, "a"}, "stuck": {4 * second, "b"}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 2, secret, func(w *world) {
				for i := range w.candidates {
					w.candidates[i].Address = fmt.Sprintf("%s.example:%d", w.candidates[i].Name, i+1)
				}
				w.options.Lookup = func(ctx context.Context, host string) ([]netip.Addr, error) {
					if host == "a.example" && !sleep(ctx, test.firstTakes) {
						return nil, errors.New("cancelled")
					}
					return []netip.Addr{genuineAddr}, nil
				}
				w.start()
				w.stream(w.client, ping)
				time.Sleep(400 * ms)
				w.expect(test.want, 1)
			})
		})
	}
}
