package netwatch

import (
	"context"
	"reflect"

	"github.com/wgmux/wgmux/internal/host/uplink"
)

// differences passes on the events after which the adapters are not as they were.
// Windows and macOS also tell of each lease and lifetime that is renewed.
func differences(events source, list func() ([]uplink.Adapter, error)) source {
	return func(ctx context.Context, poke func()) error {
		before, _ := list() // after a failure, anything differs
		return gather(ctx, []source{events}, func() {
			now, err := list()
			if err != nil || !reflect.DeepEqual(now, before) {
				poke()
			}
			before = now
		})
	}
}
