package awg

import (
	"bufio"
	"context"
	"crypto/ecdh"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.zx2c4.com/wireguard/device"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
)

// A tunnel has amneziawg-go at one end, and wireguard-go behind a codec at the other.
type tunnel struct {
	t       *testing.T
	options Options
	stock   *wgstack.Host
	amnezia wgstack.Identity
	orders  io.Writer
	answers *bufio.Scanner
	cookies [2]atomic.Int32 // that have crossed, each way
}

// startAmnezia returns amneziawg-go's address. The endpoint may be empty.
func (n *tunnel) startAmnezia(program string, private *ecdh.PrivateKey, peer wgstack.Identity, endpoint string) string {
	settings := fmt.Sprintf("private_key=%x\n", private.Bytes())
	for key, value := range n.options.All() {
		settings += strings.ToLower(key) + "=" + value + "\n"
	}
	settings += fmt.Sprintf("public_key=%x\nallowed_ip=%v/32\n", peer.Key[:], peer.Addr)
	if endpoint != "" {
		settings += "endpoint=" + endpoint + "\n"
	}
	cmd := exec.CommandContext(n.t.Context(), program, n.amnezia.Addr.String(), settings)
	cmd.Stderr = n.t.Output()
	n.orders = testenv.Must(cmd.StdinPipe())
	n.answers = bufio.NewScanner(testenv.Must(cmd.StdoutPipe()))
	testenv.Check(n.t, cmd.Start())
	n.t.Cleanup(func() { _ = cmd.Wait() }) // it has been killed
	return "127.0.0.1:" + n.answer()
}

func (n *tunnel) answer() string {
	if !n.answers.Scan() {
		n.t.Fatal("amneziawg-go has ended")
	}
	return n.answers.Text()
}

func (n *tunnel) order(command string) {
	fmt.Fprintln(n.orders, command)
	n.answer()
}

// censor forwards for one client, and drops the sizes of WireGuard's handshake.
func (n *tunnel) censor(server string) string {
	socket := testenv.Must(net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	n.t.Cleanup(func() { socket.Close() })
	go func() {
		sides := [2]netip.AddrPort{1: netip.MustParseAddrPort(server)}
		for buffer := make([]byte, 2000); ; {
			size, from, err := socket.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			to := 0
			if from != sides[1] {
				sides[0] = from
				to = 1
			}
			s := n.options.S[2]
			if size == s+wire.CookieSize && n.options.H[2].has(word(buffer[s:])) {
				n.cookies[to].Add(1)
			}
			if size != wire.InitiationSize && size != wire.ResponseSize {
				_, _ = socket.WriteToUDPAddrPort(buffer[:size], sides[to]) // a loss like any other
			}
		}
	}()
	return socket.LocalAddr().String()
}

func newTunnel(t *testing.T, program, settings, role string) *tunnel {
	private := testenv.Must(ecdh.X25519().GenerateKey(rand.Reader))
	n := &tunnel{t: t, options: testenv.Must(parse(settings))}
	n.amnezia = wgstack.Identity{Key: transport.Key(private.PublicKey().Bytes()), Addr: netip.MustParseAddr("10.99.0.9")}
	id := wgstack.NewIdentity(1)
	if role == "client" {
		c := testenv.Must(Candidate(n.censor(n.startAmnezia(program, private, id, "")), n.options, n.amnezia.Key, id.Key))
		n.stock = testenv.Must(wgstack.NewClient(id, n.amnezia, testenv.Must(c.Connect(t.Context(), nil)), 1400))
		t.Cleanup(n.stock.Close)
		n.handshake("wireguard-go")
		return n
	}
	stock, address, err := wgstack.NewServer(id, n.amnezia)
	testenv.Check(t, err)
	n.stock = stock
	t.Cleanup(stock.Close)
	// With several keys, the relay has to find the right one.
	r := relay.New(transport.UDP(address), relay.Options{ServerKey: id.Key, ClientKeys: []transport.Key{{1}, n.amnezia.Key, {2}}})
	t.Cleanup(func() { r.Close() })
	l := testenv.Must(Listen("127.0.0.1:0", n.options, id.Key))
	go func() { _ = r.Serve(l) }()
	n.startAmnezia(program, private, id, n.censor(l.Addr().String()))
	n.handshake("amneziawg-go")
	return n
}

func (n *tunnel) lastHandshake() string {
	return strings.Join(regexp.MustCompile(`last_handshake.*`).FindAllString(testenv.Must(n.stock.IpcGet()), -1), " ")
}

// handshake has one end initiate until there are new keys. WireGuard itself
// would wait 5 s after each cookie reply.
func (n *tunnel) handshake(initiator string) {
	before := n.lastHandshake()
	for range 200 {
		time.Sleep(50 * time.Millisecond) // a peer takes one initiation in 20 ms
		if initiator == "amneziawg-go" {
			n.order("rekey")
		} else {
			peer := n.stock.LookupPeer(device.NoisePublicKey(n.amnezia.Key))
			peer.ExpireCurrentKeypairs()
			testenv.Check(n.t, peer.SendHandshakeInitiation(false))
		}
		for range 25 {
			time.Sleep(10 * time.Millisecond)
			if n.lastHandshake() != before {
				return
			}
		}
	}
	n.t.Fatalf("%s got no handshake", initiator)
}

// load makes both ends want cookies, as a flood would.
func (n *tunnel) load() {
	n.order("load")
	until := reflect.ValueOf(n.stock.Device).Elem().FieldByName("rate").FieldByName("underLoadUntil")
	(*atomic.Int64)(until.Addr().UnsafePointer()).Store(time.Now().Add(time.Hour).UnixNano())
}

func TestAgainstAmneziaWG(t *testing.T) {
	program := netlab.AmneziaPeer(t)
	for version, settings := range map[string]string{"1.0": version1, "2.0": version2} {
		for _, role := range []string{"client", "relay"} {
			for _, initiator := range []string{"amneziawg-go", "wireguard-go"} {
				t.Run(version+"/"+role+"/"+initiator, func(t *testing.T) {
					t.Parallel()
					ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
					defer cancel()
					n := newTunnel(t, program, settings, role)
					echo, err := n.stock.DialEcho(ctx, n.amnezia)
					testenv.Check(t, err)
					testenv.Check(t, echo.Exchange(64<<10))
					n.handshake(initiator)
					testenv.Check(t, echo.Exchange(64<<10))
					n.load()
					n.handshake(initiator)
					testenv.Check(t, echo.Exchange(64<<10))
					if n.cookies[0].Load() == 0 || n.cookies[1].Load() == 0 {
						t.Error("a cookie reply did not go each way")
					}
				})
			}
		}
	}
}
