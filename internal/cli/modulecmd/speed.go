package modulecmd

import (
	"context"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wire"
)

const (
	speedSize  = 1420
	speedBatch = 32
)

type speed struct {
	roundTrip float64 // seconds
	bits      float64 // a second, each way
}

func measure(ctx context.Context, s subject, duration time.Duration) (speed, error) {
	relay, err := s.serveEcho()
	if err != nil {
		return speed{}, err
	}
	defer relay.Close()
	arrived := make(chan int, speedBatch)
	c, err := s.dial(ctx, relay.Addr(), func(packets [][]byte) {
		select {
		case arrived <- len(packets):
		default:
		}
	})
	if err != nil {
		return speed{}, err
	}
	defer c.Close()

	one, err := timeEchoes(c, arrived, 1, duration)
	if err != nil {
		return speed{}, err
	}
	many, err := timeEchoes(c, arrived, speedBatch, duration)
	return speed{one, speedBatch * speedSize * 8 / many}, err
}

// timeEchoes returns the seconds that a batch takes to come back, on average.
func timeEchoes(c client, arrived <-chan int, count int, duration time.Duration) (float64, error) {
	model := packet(wire.Data, speedSize)
	memory := make([]byte, count*speedSize)
	batch := make([][]byte, count)
	start := time.Now()
	for rounds := 1.0; ; rounds++ {
		for i := range batch {
			batch[i] = memory[i*speedSize:][:speedSize]
			copy(batch[i], model[:wire.HeaderSize]) // Send may have changed it
		}
		if err := c.Send(batch); err != nil {
			return 0, err
		}
		for left := count; left > 0; {
			n, err := await(c, arrived)
			if err != nil {
				return 0, err
			}
			left -= n
		}
		if elapsed := time.Since(start); elapsed >= duration {
			return elapsed.Seconds() / rounds, nil
		}
	}
}
