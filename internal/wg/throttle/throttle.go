// Package throttle keeps the queues inside a wireguard-go device short.
//
// The device takes 64 KiB for each packet, and queues up to 1,024 batches in
// each direction. Here it gets more only as earlier packets come out at its
// other side. The rest wait in the kernel, where they take their own size.
package throttle

import (
	"golang.zx2c4.com/wireguard/conn"
	"golang.zx2c4.com/wireguard/tun"
)

// receiveBatch has room for a whole segment of 64 KiB, in full-size packets.
// The device keeps that many buffers ready.
const receiveBatch = 56

// Wrap returns what to give to device.NewDevice in place of link and bind.
// The Bind must have one receive function.
func Wrap(link tun.Device, bind conn.Bind) (tun.Device, conn.Bind) {
	outbound := newWindow()
	inbound := newWindow()
	return throttledLink{link, outbound, inbound}, throttledBind{bind, outbound, inbound}
}

type throttledLink struct {
	tun.Device
	outbound, inbound *window
}

func (l throttledLink) Read(buffers [][]byte, sizes []int, offset int) (int, error) {
	l.outbound.wait(buffers)
	n, err := l.Device.Read(buffers, sizes, offset)
	l.outbound.enter(buffers[:n])
	return n, err
}

func (l throttledLink) Write(buffers [][]byte, offset int) (int, error) {
	l.inbound.leave(buffers) // first, since Write reorders them
	return l.Device.Write(buffers, offset)
}

type throttledBind struct {
	conn.Bind
	outbound, inbound *window
}

func (b throttledBind) BatchSize() int { return min(b.Bind.BatchSize(), receiveBatch) }

func (b throttledBind) Open(port uint16) ([]conn.ReceiveFunc, uint16, error) {
	receivers, port, err := b.Bind.Open(port)
	for i, receive := range receivers {
		receivers[i] = func(buffers [][]byte, sizes []int, sources []conn.Endpoint) (int, error) {
			b.inbound.wait(buffers)
			n, err := receive(buffers, sizes, sources)
			b.inbound.enter(buffers[:n])
			return n, err
		}
	}
	return receivers, port, err
}

func (b throttledBind) Send(buffers [][]byte, to conn.Endpoint) error {
	b.outbound.leave(buffers)
	return b.Bind.Send(buffers, to)
}
