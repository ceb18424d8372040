package resolve

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

var (
	errNotName   = errors.New("not a host name")
	errUnrelated = errors.New("the reply is malformed or for another question")
	errTruncated = errors.New("the reply is truncated")
)

// canonical returns a name in lower-case ASCII, without a final dot.
func canonical(host string) (string, error) {
	name, err := toASCII(strings.TrimSuffix(host, "."))
	if err != nil {
		return "", err
	}
	if strings.HasSuffix(name, ".") || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return "", errNotName
	}
	return name, nil
}

type query struct {
	id   uint16
	name string // with its final dot
	kind dnsmessage.Type
}

func newQuery(name string, kind dnsmessage.Type) query {
	var id [2]byte
	rand.Read(id[:])
	return query{binary.BigEndian.Uint16(id[:]), name + ".", kind}
}

func (q query) pack() ([]byte, error) {
	name, err := dnsmessage.NewName(q.name)
	if err != nil {
		return nil, err
	}
	m := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: q.id, RecursionDesired: true},
		Questions: []dnsmessage.Question{{Name: name, Type: q.kind, Class: dnsmessage.ClassINET}},
	}
	return m.Pack()
}

func (q query) asks(question dnsmessage.Question) bool {
	return question.Type == q.kind && strings.EqualFold(question.Name.String(), q.name)
}

// read returns at most maxAddrs addresses from a reply to q.
func (q query) read(reply []byte) ([]netip.Addr, error) {
	var p dnsmessage.Parser
	header, err := p.Start(reply)
	if err != nil || !header.Response || header.ID != q.id {
		return nil, errUnrelated
	}
	questions, err := p.AllQuestions()
	if err != nil || len(questions) != 1 || !q.asks(questions[0]) {
		return nil, errUnrelated
	}
	switch {
	case header.Truncated:
		return nil, errTruncated
	case header.RCode == dnsmessage.RCodeNameError:
		return nil, errors.New("no such host")
	case header.RCode != dnsmessage.RCodeSuccess:
		return nil, fmt.Errorf("the server answered %s", strings.TrimPrefix(header.RCode.String(), "RCode"))
	}
	answers, err := p.AllAnswers()
	if err != nil {
		return nil, errUnrelated
	}
	// The server has followed any aliases, so the owner names need not be q's.
	var addrs []netip.Addr
	for _, answer := range answers {
		var addr netip.Addr
		switch body := answer.Body.(type) {
		case *dnsmessage.AResource:
			addr = netip.AddrFrom4(body.A)
		case *dnsmessage.AAAAResource:
			addr = netip.AddrFrom16(body.AAAA).Unmap()
		}
		if answer.Header.Type == q.kind && usable(addr) && len(addrs) < maxAddrs {
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}

// usable rules out 0.0.0.0 and ::, with which filters say no.
func usable(addr netip.Addr) bool {
	return addr.IsValid() && !addr.IsUnspecified() && !addr.IsMulticast()
}
