package ss

import (
	"bytes"
	"net"
	"os/exec"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// These tests run against shadowsocks-libev.

func TestClientOfSSServer(t *testing.T) {
	program := testenv.Program(t, "ss-server")
	for _, method := range methods {
		// The name is shorter than the address that replies carry for it.
		for host, ip := range map[string]string{"127.0.0.1": "127.0.0.1", "::1": "::1", "wg.test": "::1"} {
			t.Run(method+"/"+host, func(t *testing.T) {
				config := Options{method, password, net.JoinHostPort(host, serveUDP(t, ip, bytes.Clone))}
				port := freePort(t)
				resolver := "127.0.0.1:" + serveUDP(t, "127.0.0.1", resolveToLoopback)
				start(t, program, "-U", "-s", "127.0.0.1", "-p", port, "-d", resolver, "-m", method, "-k", password)
				candidate, err := Candidate("127.0.0.1:"+port, config)
				if err != nil {
					t.Fatal(err)
				}
				// A bare socket shows how long the replies are.
				conn := dial(t, port)
				c := newCodec(t, config, false)
				for _, p := range interopPackets() {
					b := batchOf(nil)
					exchange(t, conn, func() []byte { return c.encodeOne(p) }, func(reply []byte) bool {
						b.Reset([][]byte{reply})
						c.Decode(b)
						if len(b.Packets) == 0 || len(reply) != len(b.Packets[0])+candidate.Overhead {
							t.Fatalf("a reply of %d bytes does not decode, or its overhead is not %d", len(reply), candidate.Overhead)
						}
						return bytes.Equal(b.Packets[0], p)
					})
				}
			})
		}
	}
}

func TestServerOfSSTunnel(t *testing.T) {
	program := testenv.Program(t, "ss-tunnel")
	for _, method := range methods {
		// Nothing goes to these: only the listener sees them.
		for _, target := range []string{"127.0.0.1:9", "[::1]:9", "localhost:9"} {
			t.Run(method+"/"+target, func(t *testing.T) {
				listener, err := Listen("127.0.0.1:0", Options{Method: method, Password: password})
				if err != nil {
					t.Fatal(err)
				}
				defer listener.Close()
				var flows atomic.Int32
				go listener.Serve(func(flow transport.Flow, first [][]byte) transport.Receiver { //nolint:errcheck // ends with Close
					flows.Add(1)
					e := echo{flow}
					e.Deliver(first)
					return e
				})
				port := freePort(t)
				start(t, program, "-U", "-s", "127.0.0.1", "-p", strconv.Itoa(int(listener.Addr().Port())),
					"-b", "127.0.0.1", "-l", port, "-L", target, "-m", method, "-k", password)
				conn := dial(t, port)
				for _, p := range interopPackets() {
					exchange(t, conn, func() []byte { return p }, func(reply []byte) bool { return bytes.Equal(reply, p) })
				}
				if flows.Load() == 0 {
					t.Error("the replies did not come from the listener")
				}
			})
		}
	}
}

func interopPackets() [][]byte {
	return [][]byte{
		transporttest.Initiation(1, transport.Key{}), transporttest.Data(1, 1, 32),
		transporttest.Data(1, 2, 1408), transporttest.Data(1, 3, 1452),
	}
}

type echo struct{ flow transport.Flow }

func (e echo) Deliver(packets [][]byte) { _ = e.flow.Send(packets) }
func (echo) Closed()                    {}

// exchange repeats a request, as the program may not be listening yet, until
// the wanted reply comes.
func exchange(t *testing.T, conn net.Conn, request func() []byte, wanted func(reply []byte) bool) {
	t.Helper()
	const (
		tries = 600
		pause = 50 * time.Millisecond
	)
	reply := make([]byte, 2048)
	for range tries {
		deadline := time.Now().Add(pause)
		_ = conn.SetReadDeadline(deadline)
		_, err := conn.Write(request())
		for err == nil {
			var n int
			if n, err = conn.Read(reply); err == nil && wanted(reply[:n]) {
				return
			}
		}
		time.Sleep(time.Until(deadline))
	}
	t.Fatalf("no reply to a request of %d bytes", len(request()))
}

// resolveToLoopback answers a DNS query as if every name were ::1 alone.
func resolveToLoopback(query []byte) []byte {
	var m dnsmessage.Message
	if m.Unpack(query) != nil || len(m.Questions) != 1 {
		return nil
	}
	m.Response = true
	if q := m.Questions[0]; q.Type == dnsmessage.TypeAAAA {
		m.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
			Body:   &dnsmessage.AAAAResource{AAAA: [16]byte(net.IPv6loopback)},
		}}
	}
	reply, _ := m.Pack()
	return reply
}

func serveUDP(t *testing.T, host string, answer func([]byte) []byte) (port string) {
	conn, err := net.ListenPacket("udp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Skipf("no loopback address of this family: %v", err)
	}
	t.Cleanup(func() { conn.Close() })
	go func() {
		for p := make([]byte, 2048); ; {
			n, from, err := conn.ReadFrom(p)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(answer(p[:n]), from)
		}
	}()
	return strconv.Itoa(conn.LocalAddr().(*net.UDPAddr).Port)
}

func freePort(t *testing.T) string {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	return strconv.Itoa(conn.LocalAddr().(*net.UDPAddr).Port)
}

func dial(t *testing.T, port string) net.Conn {
	conn, err := net.Dial("udp", "127.0.0.1:"+port)
	if err != nil {
		t.Fatal(err)
	}
	if conn.LocalAddr().String() == conn.RemoteAddr().String() { // it took the free port itself
		conn.Close()
		return dial(t, port)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// start runs a program until the test ends.
func start(t *testing.T, program string, args ...string) {
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdout = &output
	cmd.Stderr = &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cmd.Wait(); t.Failed() {
			t.Logf("%s: %v\n%s", program, err, &output)
		}
	})
}
