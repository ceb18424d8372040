package wgbind

import (
	"net"

	"golang.zx2c4.com/wireguard/conn"
)

// batchSize is what a Linux TUN device uses, so the device allots that anyway.
const batchSize = conn.IdealBatchSize

// An inbox joins the transports, which push, to the device, which pulls from a
// set of functions that is fixed at Open. The device posts its buffers, and a
// transport's goroutine fills them: one copy, as the stock Bind makes, and one
// hand-over for each batch.
type inbox struct {
	posted chan buffers
	filled chan int
	closed <-chan struct{}
}

type buffers struct {
	packets [][]byte
	sizes   []int
	sources []conn.Endpoint
}

func newInbox(closed <-chan struct{}) *inbox {
	return &inbox{posted: make(chan buffers), filled: make(chan int, 1), closed: closed}
}

// receive fails only after Close: any other error would leave the device deaf.
func (in *inbox) receive(packets [][]byte, sizes []int, sources []conn.Endpoint) (int, error) {
	select {
	case in.posted <- buffers{packets, sizes, sources}:
		return <-in.filled, nil
	case <-in.closed:
		return 0, net.ErrClosed
	}
}

func (in *inbox) deliver(from *endpoint, packets [][]byte) {
	for len(packets) > 0 {
		select {
		case b := <-in.posted:
			n := 0
			for ; len(packets) > 0 && n < len(b.packets); packets = packets[1:] {
				if p := packets[0]; len(p) <= len(b.packets[n]) { // some systems have small buffers
					b.sizes[n] = copy(b.packets[n], p)
					b.sources[n] = from
					n++
				}
			}
			in.filled <- n
		case <-in.closed:
			return
		}
	}
}
