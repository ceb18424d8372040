package wgstack

import (
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func FuzzReply(f *testing.F) {
	name := dnsmessage.MustNewName("a.test.")
	query := dnsmessage.Message{Header: dnsmessage.Header{ID: 7}, Questions: []dnsmessage.Question{{Name: name, Type: dnsmessage.TypeA}}}
	reply := query
	reply.Response = true
	for range 2 * maxAddresses {
		reply.Answers = append(reply.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: name, TTL: 1 << 30}, Body: &dnsmessage.AResource{}})
	}
	f.Add(testenv.Must(reply.Pack()))
	f.Add(testenv.Must(query.Pack()))
	f.Fuzz(func(t *testing.T, data []byte) {
		found, err := parseReply(data, query)
		if err != nil {
			return
		}
		isReply := data[0] == 0 && data[1] == 7 && data[2]&0x80 != 0
		if !isReply || len(found.addrs) > maxAddresses || found.life > maxNameAge {
			t.Errorf("got %+v", found)
		}
	})
}

func TestAFullTunnelReachesNoLocalAddress(t *testing.T) {
	c := Config{
		Addresses:  []netip.Prefix{netip.MustParsePrefix("10.99.0.2/32")},
		AllowedIPs: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")},
	}
	for addr, want := range map[string]bool{"192.0.2.1": true, "127.0.0.1": false, "0.0.0.0": false, "2001:db8::1": false} {
		if c.Reaches(netip.MustParseAddr(addr)) != want {
			t.Errorf("%s: want %v", addr, want)
		}
	}
}
