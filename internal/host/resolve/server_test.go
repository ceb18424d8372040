package resolve

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"testing"
	"testing/fstest"

	"golang.org/x/net/dns/dnsmessage"
)

// A handler edits the reply, which starts empty. False means silence.
type handler func(reply *dnsmessage.Message, overTCP bool) bool

func answers(addrs ...string) handler {
	return func(m *dnsmessage.Message, _ bool) bool {
		q := m.Questions[0]
		alias := dnsmessage.MustNewName("alias.test.")
		add := func(name dnsmessage.Name, body dnsmessage.ResourceBody) {
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: name, Class: q.Class}, Body: body})
		}
		add(q.Name, &dnsmessage.CNAMEResource{CNAME: alias})
		for _, text := range addrs {
			if addr := netip.MustParseAddr(text); addr.Is4() && q.Type == dnsmessage.TypeA {
				add(alias, &dnsmessage.AResource{A: addr.As4()})
			} else if addr.Is6() && q.Type == dnsmessage.TypeAAAA {
				add(alias, &dnsmessage.AAAAResource{AAAA: addr.As16()})
			}
		}
		return true
	}
}

func silent(*dnsmessage.Message, bool) bool { return false }

func denies(m *dnsmessage.Message, _ bool) bool {
	m.RCode = dnsmessage.RCodeNameError
	return true
}

func (h handler) reply(request []byte, overTCP bool) []byte {
	var m dnsmessage.Message
	if m.Unpack(request) != nil {
		return nil
	}
	m.Response = true
	if !h(&m, overTCP) {
		return nil
	}
	reply, _ := m.Pack()
	return reply
}

// serve runs a DNS server on loopback.
func serve(t *testing.T, h handler) netip.AddrPort {
	var udp net.PacketConn
	var tcp net.Listener
	for udp == nil { // until a port is free for both
		var err error
		if tcp, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			t.Fatal(err)
		}
		if udp, err = net.ListenPacket("udp", tcp.Addr().String()); err != nil {
			tcp.Close()
		}
	}
	t.Cleanup(func() { udp.Close(); tcp.Close() })
	go func() {
		for request := make([]byte, 512); ; {
			n, from, err := udp.ReadFrom(request)
			if err != nil {
				return
			}
			if reply := h.reply(request[:n], false); reply != nil {
				_, _ = udp.WriteTo(reply, from)
			}
		}
	}()
	go func() {
		for {
			conn, err := tcp.Accept()
			if err != nil {
				return
			}
			var size uint16
			_ = binary.Read(conn, binary.BigEndian, &size)
			request, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
			reply := h.reply(request, true)
			_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
			conn.Close()
		}
	}()
	return netip.MustParseAddrPort(tcp.Addr().String())
}

// machine stands in for this one, whose resolvers no test may reach.
func machine(files map[string]string, tunnels ...tunnel) system {
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return system{root: root, hostsFile: "etc/hosts", tunnels: func() []tunnel { return tunnels }}
}
