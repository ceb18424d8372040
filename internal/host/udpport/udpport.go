// Package udpport finds out what becomes of datagrams sent to a UDP port.
package udpport

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/wgmux/wgmux/internal/host/errno"
)

// patience is enough for an answer from this machine, or one beside it.
const patience = 300 * time.Millisecond

// Closed reports whether the system at addr says that nothing listens there.
// Unless a socket here has that port, it sends one empty datagram to find out.
func Closed(addr netip.AddrPort) bool {
	if bound, _ := Bound(addr.Port()); bound && IsLocal(addr.Addr()) {
		return false
	}
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(addr))
	if err != nil {
		return errno.Is(err, syscall.ENETUNREACH)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience)) // fails only once closed
	if _, err = conn.Write(nil); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return errno.Is(err, syscall.ECONNREFUSED)
}

// Bound reports whether a socket has port, and whether on all addresses. Only
// Linux tells, and it lists the kernel's own sockets too.
func Bound(port uint16) (anywhere, everywhere bool) {
	suffix := fmt.Sprintf(":%04X", port)
	for _, table := range []string{"/proc/net/udp", "/proc/net/udp6"} {
		text, _ := os.ReadFile(table) // then no socket is known
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			if len(fields) < 3 || !strings.HasSuffix(fields[2], ":0000") { // a connected one serves nobody
				continue
			}
			if address, found := strings.CutSuffix(fields[1], suffix); found {
				anywhere = true
				everywhere = everywhere || strings.Trim(address, "0") == ""
			}
		}
	}
	return anywhere, everywhere
}

// IsLocal reports whether addr is one of this machine's.
func IsLocal(addr netip.Addr) bool {
	if addr.IsLoopback() {
		return true
	}
	all, _ := net.InterfaceAddrs() // then it is not known to be
	for _, own := range all {
		if network, ok := own.(*net.IPNet); ok && network.IP.Equal(addr.AsSlice()) {
			return true
		}
	}
	return false
}

// Masquerade returns the source that the firewall gives datagrams to an IPv4
// loopback address, or zero if it leaves theirs alone.
func Masquerade(loopback netip.Addr) (netip.Addr, error) {
	receiver, err := net.ListenUDP("udp4", &net.UDPAddr{IP: loopback.AsSlice()})
	if err != nil {
		return netip.Addr{}, err
	}
	defer receiver.Close()
	// A rule may spare 127.0.0.1, which a relay's clients do not come from.
	sender, err := net.DialUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 1, 0, 1)}, receiver.LocalAddr().(*net.UDPAddr))
	if err != nil {
		return netip.Addr{}, err
	}
	defer sender.Close()
	sent := rand.Text()
	if _, err := sender.Write([]byte(sent)); err != nil {
		return netip.Addr{}, err
	}
	_ = receiver.SetDeadline(time.Now().Add(patience)) // fails only once closed
	got := make([]byte, len(sent))
	_, from, err := receiver.ReadFromUDPAddrPort(got)
	switch {
	case err != nil:
		return netip.Addr{}, err
	case string(got) != sent:
		return netip.Addr{}, errors.New("another program's datagram came first")
	case from.Addr().IsLoopback():
		return netip.Addr{}, nil
	}
	return from.Addr(), nil
}
