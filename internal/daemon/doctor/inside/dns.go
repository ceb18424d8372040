package inside

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"syscall"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/wgmux/wgmux/internal/daemon/doctor/result"
	"github.com/wgmux/wgmux/internal/host/errno"
)

const (
	// testName exists wherever there is DNS, and has an address that is past the server.
	testName = "a.root-servers.net."
	// maxServers is as many as the C library uses.
	maxServers = 3
)

// A lookup is what the DNS servers have done.
type lookup struct {
	worked  netip.Addr   // gave a result
	refused netip.Addr   // answered, but gave none
	crossed netip.Addr   // answered through the tunnel
	closed  bool         // the last that was asked has no such service
	found   []netip.Addr // for testName
}

func (e *exam) lookUp(ctx context.Context) (l lookup) {
	servers := e.DNS[:min(len(e.DNS), maxServers)]
	for try := 0; try < tries && ctx.Err() == nil; try++ {
		for _, server := range servers {
			reply, err := e.query(server)
			l.closed = errno.Is(err, syscall.ECONNREFUSED)
			if err != nil {
				continue
			}
			if e.allows(server) && e.routes(server) {
				l.crossed = server
			}
			if reply.RCode != dnsmessage.RCodeSuccess && reply.RCode != dnsmessage.RCodeNameError {
				l.refused = server
				continue
			}
			l.worked = server
			l.found = addressesIn(reply)
			return l
		}
	}
	return l
}

func (e *exam) query(server netip.Addr) (reply dnsmessage.Message, err error) {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(testName), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	if e.own.Addr().Is6() {
		question.Type = dnsmessage.TypeAAAA
	}
	query := dnsmessage.Message{Header: dnsmessage.Header{ID: uint16(rand.Uint32()), RecursionDesired: true}, Questions: []dnsmessage.Question{question}}
	packed, err := query.Pack()
	if err != nil {
		return reply, err
	}
	packed, err = e.ask(server, packed, e.deadline().Add(minWait)) // it may have to ask others
	if err != nil {
		return reply, err
	}
	if reply.Unpack(packed) != nil || reply.ID != query.ID {
		return reply, errors.New("that is no reply")
	}
	return reply, nil
}

func addressesIn(reply dnsmessage.Message) (addrs []netip.Addr) {
	for _, record := range reply.Answers {
		switch body := record.Body.(type) {
		case *dnsmessage.AResource:
			addrs = append(addrs, netip.AddrFrom4(body.A))
		case *dnsmessage.AAAAResource:
			addrs = append(addrs, netip.AddrFrom16(body.AAAA))
		}
	}
	return addrs
}

func (e *exam) checkDNS() Check {
	c := Check{Name: "dns", Result: result.Failed, Detail: fmt.Sprint("no answer from ", e.DNS)}
	noService := Cause{"no DNS server listens there for the tunnel's addresses, or it is out of the server's reach", "check that, or set DNS in the config to another"}
	switch {
	case e.names().worked.IsValid():
		return Check{Name: c.Name, Result: result.Passed, Detail: fmt.Sprint(e.names().worked, " answers")}
	case e.names().refused.IsValid():
		c.Result = result.Unknown // it may be meant for private names alone
		c.Detail = fmt.Sprint(e.names().refused, " answers, but does not look a public name up")
		c.Causes = []Cause{{"it does not serve the tunnel's addresses, or has no upstream", noService.Next}}
	case e.OwnDNS && !slices.ContainsFunc(e.DNS, e.allows):
		c.Causes = []Cause{{"the AllowedIPs here lack the config's DNS server", "add it to them, or set DNS to another"}}
	case e.OwnDNS:
		c.Causes = []Cause{noService}
	case e.names().closed:
		c.Result = result.Unknown
		c.Causes = []Cause{{"nothing serves DNS there, with or without the tunnel", "correct /etc/resolv.conf, or set DNS in the config"}}
	default:
		c.Causes = []Cause{{"the local network's DNS server cannot be used with the tunnel up", "set DNS in the config to one that the server reaches"}}
	}
	return c
}
