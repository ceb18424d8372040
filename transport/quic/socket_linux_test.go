package quic

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	quicgo "github.com/quic-go/quic-go"

	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// A stingy socket is on a system that allows no larger read buffer.
type stingy struct{ *quietSocket }

func (stingy) SetReadBuffer(int) error { return nil }

func TestSmallBuffersWork(t *testing.T) {
	udp := testenv.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer udp.Close()
	quic := quicgo.Transport{Conn: stingy{&quietSocket{UDPConn: udp.(*net.UDPConn)}}}
	defer quic.Close()
	if _, err := quic.WriteTo([]byte{0}, udp.LocalAddr()); err != nil {
		t.Error(err)
	}
}

// quic-go warns once a process, and only in one that cannot force its buffers.
func TestNothingIsPrinted(t *testing.T) {
	child := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^TestSmallBuffersWork$")
	child.Dir = "/"
	child.Env = []string{}
	if os.Geteuid() == 0 {
		child.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	if out, err := child.CombinedOutput(); err != nil || strings.Contains(string(out), "quic-go") {
		t.Errorf("%v: %s", err, out)
	}
}

func TestWritesDespiteICMP(t *testing.T) {
	established := func(udp *net.UDPConn) *connectedSocket {
		s := newConnectedSocket(udp)
		s.icmp.Enable()
		return s
	}
	t.Run("WriteMsgUDP", func(t *testing.T) {
		echotest.WritesDespiteICMP(t, func(udp *net.UDPConn) func([]byte) error {
			s := established(udp)
			return func(datagram []byte) error {
				_, _, err := s.WriteMsgUDP(datagram, nil, nil)
				return err
			}
		})
	})
	t.Run("WriteTo", func(t *testing.T) {
		echotest.WritesDespiteICMP(t, func(udp *net.UDPConn) func([]byte) error {
			s := established(udp)
			return func(datagram []byte) error {
				_, err := s.WriteTo(datagram, nil)
				return err
			}
		})
	})
}
