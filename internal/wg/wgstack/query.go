package wgstack

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
)

const (
	dnsPort      = 53
	queryRounds  = 3
	firstWait    = 2 * time.Second // for a server, which doubles each round
	maxUDPReply  = 4096
	maxAddresses = 8
)

var (
	errTruncated = errors.New("the reply is cut short")
	errNotReply  = errors.New("that is no reply to the query")
	errServer    = errors.New("the tunnel's DNS server cannot look that name up")
)

// An answer has no addresses if the name has none of that kind.
type answer struct {
	addrs []netip.Addr
	life  time.Duration
}

// lookUp asks each server in turn.
func (s *Stack) lookUp(ctx context.Context, host string, kind dnsmessage.Type) (answer, error) {
	name, err := dnsmessage.NewName(host)
	if err != nil {
		return answer{}, ErrNoName
	}
	var id [2]byte
	rand.Read(id[:])
	query := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: binary.BigEndian.Uint16(id[:]), RecursionDesired: true},
		Questions: []dnsmessage.Question{{Name: name, Type: kind, Class: dnsmessage.ClassINET}},
	}
	packed, err := query.Pack()
	if err != nil {
		return answer{}, ErrNoName
	}
	failure := ErrNoAnswer
	for round := range queryRounds {
		for _, server := range s.config.DNS {
			if ctx.Err() != nil {
				return answer{}, failure
			}
			limited, cancel := context.WithTimeout(ctx, firstWait<<round)
			found, err := s.askUDP(limited, netip.AddrPortFrom(server, dnsPort), query, packed)
			cancel()
			if errors.Is(err, errTruncated) {
				found, err = s.askTCP(ctx, netip.AddrPortFrom(server, dnsPort), query, packed)
			}
			if err == nil || errors.Is(err, ErrNoName) {
				return found, err
			}
			if errors.Is(err, errServer) {
				failure = err
			}
		}
	}
	return answer{}, failure
}

func (s *Stack) askUDP(ctx context.Context, server netip.AddrPort, query dnsmessage.Message, packed []byte) (answer, error) {
	c, err := gonet.DialUDP(s.ip, nil, new(fullAddress(server)), familyOf(server.Addr()))
	if err != nil {
		return answer{}, err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, func() { c.Close() })()
	if _, err := c.Write(packed); err != nil {
		return answer{}, err
	}
	reply := make([]byte, maxUDPReply)
	for {
		n, err := c.Read(reply)
		if err != nil {
			return answer{}, err
		}
		if found, err := parseReply(reply[:n], query); !errors.Is(err, errNotReply) {
			return found, err
		}
	}
}

func (s *Stack) askTCP(ctx context.Context, server netip.AddrPort, query dnsmessage.Message, packed []byte) (answer, error) {
	c, err := s.connect(ctx, server)
	if err != nil {
		return answer{}, err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, c.Abort)()
	size := binary.BigEndian.AppendUint16(nil, uint16(len(packed)))
	if _, err := c.Write(append(size, packed...)); err != nil {
		return answer{}, err
	}
	if _, err := io.ReadFull(c, size); err != nil {
		return answer{}, err
	}
	reply := make([]byte, binary.BigEndian.Uint16(size))
	if _, err := io.ReadFull(c, reply); err != nil {
		return answer{}, err
	}
	return parseReply(reply, query)
}

// parseReply takes every address in the answers, since the server has followed any aliases.
func parseReply(reply []byte, query dnsmessage.Message) (answer, error) {
	var p dnsmessage.Parser
	header, err := p.Start(reply)
	if err != nil || !header.Response || header.ID != query.ID {
		return answer{}, errNotReply
	}
	asked := query.Questions[0]
	echoed, err := p.Question()
	switch {
	case err != nil || echoed.Type != asked.Type || !strings.EqualFold(echoed.Name.String(), asked.Name.String()):
		return answer{}, errNotReply
	case header.Truncated:
		return answer{}, errTruncated
	case header.RCode == dnsmessage.RCodeNameError:
		return answer{}, ErrNoName
	case header.RCode != dnsmessage.RCodeSuccess || p.SkipAllQuestions() != nil:
		return answer{}, errServer
	}
	found := answer{life: maxNameAge}
	for len(found.addrs) < maxAddresses {
		record, err := p.Answer()
		if errors.Is(err, dnsmessage.ErrSectionDone) {
			break
		}
		if err != nil {
			return answer{}, errServer
		}
		found.life = min(found.life, time.Duration(record.Header.TTL)*time.Second)
		switch body := record.Body.(type) {
		case *dnsmessage.AResource:
			found.addrs = append(found.addrs, netip.AddrFrom4(body.A))
		case *dnsmessage.AAAAResource:
			found.addrs = append(found.addrs, netip.AddrFrom16(body.AAAA).Unmap())
		}
	}
	return found, nil
}
