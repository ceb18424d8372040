package doctor

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.zx2c4.com/wireguard/conn"
	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun"

	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/internal/wg/wire"
)

// pace is the rate that a busy WireGuard allows one address. It is also above
// the 20 ms that a server wants between two initiations of a peer.
const pace = 50 * time.Millisecond

var (
	errTunnelUp = errors.New("the tunnel is up")
	errUnopened = errors.New("the server answers, but its response does not decrypt")
	errBusy     = errors.New("the server answers only with cookies")
)

// An initiator makes handshakes with a wireguard-go device that is never up.
// It sends no data, so the server never switches to the keys that result, and
// keeps those of a tunnel that is only interrupted.
type initiator struct {
	device  *device.Device
	peer    *device.Peer
	server  device.NoisePublicKey
	mac1    wire.MAC1 // of messages to this end
	cookies device.CookieGenerator
	next    time.Time
}

func newInitiator(id *wgconf.Identity) (*initiator, error) {
	i := &initiator{server: device.NoisePublicKey(id.Peer), mac1: wire.NewMAC1(id.Public)}
	i.device = device.NewDevice(noTUN{stop: make(chan tun.Event)}, noBind{}, device.NewLogger(device.LogLevelSilent, ""))
	err := i.device.IpcSet(fmt.Sprintf("private_key=%x\npublic_key=%x\npreshared_key=%x\n", id.Private[:], id.Peer[:], id.Preshared[:]))
	i.peer = i.device.LookupPeer(i.server)
	if err != nil || i.peer == nil {
		i.close()
		return nil, errors.New("wireguard-go does not take these keys") // its own words could quote one
	}
	return i, nil
}

func (i *initiator) close() { i.device.Close() }

// forgetCookie is for a new path: a cookie holds for one source port.
func (i *initiator) forgetCookie() { i.cookies.Init(i.server) }

func (i *initiator) initiation() (packet []byte, index uint32, err error) {
	i.next = time.Now().Add(pace)
	message, err := i.device.CreateMessageInitiation(i.peer)
	if err != nil {
		return nil, 0, err
	}
	if packet, err = binary.Append(nil, binary.LittleEndian, message); err != nil {
		return nil, 0, err
	}
	i.cookies.AddMacs(packet)
	return packet, message.Sender, nil
}

// take returns nil for the response, and errBusy for a cookie. It reports
// whether the packet is an answer at all.
func (i *initiator) take(packet []byte) (answer bool, err error) {
	var cookie device.MessageCookieReply
	var response device.MessageResponse
	if wire.Classify(packet) == wire.Cookie {
		_, err := binary.Decode(packet, binary.LittleEndian, &cookie)
		return err == nil && i.cookies.ConsumeReply(&cookie), errBusy
	}
	if _, err := binary.Decode(packet, binary.LittleEndian, &response); err == nil && i.device.ConsumeMessageResponse(&response) != nil {
		return true, nil
	}
	return i.mac1.Valid(packet), errUnopened
}

// handshake is an echo that any WireGuard server answers.
func (e *exam) handshake(ctx context.Context) error {
	time.Sleep(time.Until(e.initiator.next))
	if !e.mayShakeHands() {
		return errTunnelUp
	}
	packet, index, err := e.initiator.initiation()
	if err != nil {
		return err
	}
	e.send(packet)
	for sent := time.Now(); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case reply := <-e.replies:
			if wire.Receiver(reply) != index {
				continue
			}
			if answer, err := e.initiator.take(reply); answer {
				e.roundTrip = time.Since(sent)
				return err
			}
		}
	}
}

// A device that stays down calls no other methods than these.
type (
	noTUN struct {
		tun.Device
		stop chan tun.Event
	}
	noBind struct{ conn.Bind }
)

func (noTUN) MTU() (int, error)          { return device.DefaultMTU, nil }
func (noTUN) BatchSize() int             { return 1 }
func (t noTUN) Events() <-chan tun.Event { return t.stop }

func (t noTUN) Read([][]byte, []int, int) (int, error) {
	<-t.stop
	return 0, os.ErrClosed
}

func (t noTUN) Close() error {
	close(t.stop)
	return nil
}

func (noBind) BatchSize() int { return 1 }
func (noBind) Close() error   { return nil }
