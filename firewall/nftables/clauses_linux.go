package nftables

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/firewall"
)

// A clause is a rule or a part of one. All of them work in register 1.
type clause []expr.Any

func rule(clauses ...clause) clause { return slices.Concat(clauses...) }

var (
	accept = clause{&expr.Verdict{Kind: expr.VerdictAccept}}
	drop   = clause{&expr.Counter{}, &expr.Verdict{Kind: expr.VerdictDrop}}
	reject = clause{&expr.Counter{}, &expr.Reject{Type: unix.NFT_REJECT_ICMPX_UNREACH, Code: unix.NFT_REJECT_ICMPX_ADMIN_PROHIBITED}}

	toLoopback = meta(expr.MetaKeyOIF, word(1)) // its index in every namespace
	isReply    = clause{&expr.Ct{Key: expr.CtKeyDIRECTION, Register: 1}, equals([]byte{1})}
	isReset    = masked(expr.PayloadBaseTransportHeader, 13, []byte{4}, []byte{4})
)

func word(n uint32) []byte { return binary.NativeEndian.AppendUint32(nil, n) }

func equals(value []byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: value} }

func meta(key expr.MetaKey, value []byte) clause {
	return clause{&expr.Meta{Key: key, Register: 1}, equals(value)}
}

func field(base expr.PayloadBase, offset uint32, value []byte) clause {
	return clause{&expr.Payload{DestRegister: 1, Base: base, Offset: offset, Len: uint32(len(value))}, equals(value)}
}

func masked(base expr.PayloadBase, offset uint32, value, mask []byte) clause {
	and := &expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: uint32(len(mask)), Mask: mask, Xor: make([]byte, len(mask))}
	return slices.Insert(field(base, offset, value), 1, expr.Any(and))
}

// device compares the padding too, or else the name would match as a prefix.
func device(key expr.MetaKey, name string) clause {
	padded := make([]byte, unix.IFNAMSIZ)
	copy(padded, name)
	return meta(key, padded)
}

func family(is6 bool) clause {
	if is6 {
		return meta(expr.MetaKeyNFPROTO, []byte{unix.NFPROTO_IPV6})
	}
	return meta(expr.MetaKeyNFPROTO, []byte{unix.NFPROTO_IPV4})
}

func protocol(number byte) clause { return meta(expr.MetaKeyL4PROTO, []byte{number}) }

func hopLimit(n byte) clause { return field(expr.PayloadBaseNetworkHeader, 7, []byte{n}) }

func icmpv6(kind byte) clause {
	return rule(protocol(unix.IPPROTO_ICMPV6), field(expr.PayloadBaseTransportHeader, 0, []byte{kind}))
}

func fromPort(n uint16) clause {
	return field(expr.PayloadBaseTransportHeader, 0, binary.BigEndian.AppendUint16(nil, n))
}

func toPort(n uint16) clause {
	return field(expr.PayloadBaseTransportHeader, 2, binary.BigEndian.AppendUint16(nil, n))
}

func toNet(constant string) clause { return toPrefix(netip.MustParsePrefix(constant)) }

func toPrefix(p netip.Prefix) clause {
	addr := p.Addr()
	offset := uint32(16)
	if addr.Is6() {
		offset = 24
	}
	if p.IsSingleIP() {
		return rule(family(addr.Is6()), field(expr.PayloadBaseNetworkHeader, offset, addr.AsSlice()))
	}
	return rule(family(addr.Is6()), masked(expr.PayloadBaseNetworkHeader, offset, addr.AsSlice(), net.CIDRMask(p.Bits(), addr.BitLen())))
}

func toEndpoint(e firewall.Endpoint) clause {
	addr := e.Addr.Addr().Unmap()
	number := byte(unix.IPPROTO_UDP)
	if e.Protocol == firewall.TCP {
		number = unix.IPPROTO_TCP
	}
	return rule(toPrefix(netip.PrefixFrom(addr, addr.BitLen())), protocol(number), toPort(e.Addr.Port()))
}

func hasMark(mark uint32) clause { return meta(expr.MetaKeyMARK, word(mark)) }

func setMark(mark uint32) clause {
	return clause{&expr.Immediate{Register: 1, Data: word(mark)}, &expr.Meta{Key: expr.MetaKeyMARK, SourceRegister: true, Register: 1}}
}

func flowHasMark(mark uint32) clause {
	return clause{&expr.Ct{Key: expr.CtKeyMARK, Register: 1}, equals(word(mark))}
}

func setFlowMark(mark uint32) clause {
	return clause{&expr.Immediate{Register: 1, Data: word(mark)}, &expr.Ct{Key: expr.CtKeyMARK, SourceRegister: true, Register: 1}}
}
