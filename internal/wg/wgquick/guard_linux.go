package wgquick

import (
	"encoding/binary"
	"net/netip"
	"reflect"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// guardTable is not named "wgmux-...", as kill switches are.
func guardTable(name string) *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamilyINet, Name: "wgmux_up_" + name}
}

// A Guard confines WireGuard's port to loopback. Otherwise one authentic packet
// from outside would make it roam, and answer undisguised.
//
// It also gives replies the mark back, which a detour needs under strict
// reverse-path filtering, and which wg-quick does only for a /0.
type Guard struct {
	Port uint16
	Mark uint32
	// Open is for undisguised peers, which may call from anywhere. WireGuard may
	// then answer whoever has called, and send to Direct.
	Open   bool
	Direct []netip.AddrPort
}

// Guard puts g in force, unless it is. It reports whether another program had
// removed the rules.
func (t *Tunnel) Guard(g Guard) (lost bool, err error) {
	if reflect.DeepEqual(t.guard, &g) {
		rules, _ := new(nftables.Conn).GetRules(guardTable(t.name), &nftables.Chain{Name: "output"}) // a missing table has none
		if len(rules) > 0 {
			return false, nil
		}
		lost = true
	}
	if err := g.write(guardTable(t.name)); err != nil {
		return lost, err
	}
	t.guard = &g
	return lost, nil
}

func (g Guard) write(table *nftables.Table) error {
	conn := new(nftables.Conn)
	conn.DelTable(conn.AddTable(table)) // whether or not there is one
	conn.AddTable(table)
	add := func(chain string, hook *nftables.ChainHook, rules ...clause) {
		c := conn.AddChain(&nftables.Chain{Table: table, Name: chain, Type: nftables.ChainTypeFilter, Hooknum: hook, Priority: nftables.ChainPriorityMangle})
		for _, rule := range rules {
			conn.AddRule(&nftables.Rule{Table: table, Chain: c, Exprs: rule})
		}
	}
	verdict := func(kind expr.VerdictKind) clause { return clause{&expr.Verdict{Kind: kind}} }
	outgoing := slices.Concat(offLoopback(expr.MetaKeyOIF), udpPort(sourcePort, g.Port))
	var output []clause
	if g.Open {
		isReply := clause{&expr.Ct{Key: expr.CtKeyDIRECTION, Register: 1}, equals([]byte{1})}
		output = append(output, slices.Concat(outgoing, isReply, verdict(expr.VerdictAccept)))
	} else {
		add("input", nftables.ChainHookInput, slices.Concat(offLoopback(expr.MetaKeyIIF), udpPort(destinationPort, g.Port), verdict(expr.VerdictDrop)))
	}
	for _, to := range g.Direct {
		output = append(output, slices.Concat(toAddr(to.Addr()), udpPort(destinationPort, to.Port()), verdict(expr.VerdictAccept)))
	}
	add("output", nftables.ChainHookOutput, append(output, slices.Concat(outgoing, verdict(expr.VerdictDrop)))...)

	isMark := equals(binary.NativeEndian.AppendUint32(nil, g.Mark))
	add("save-mark", nftables.ChainHookPostrouting, clause{load(expr.MetaKeyMARK), isMark, &expr.Ct{Key: expr.CtKeyMARK, Register: 1, SourceRegister: true}})
	add("restore-mark", nftables.ChainHookPrerouting, clause{
		&expr.Ct{Key: expr.CtKeyMARK, Register: 1}, isMark, &expr.Meta{Key: expr.MetaKeyMARK, Register: 1, SourceRegister: true},
	})
	return conn.Flush()
}

// A clause is a rule or a part of one. All of them work in register 1.
type clause = []expr.Any

// Offsets in UDP's header.
const (
	sourcePort      = 0
	destinationPort = 2
)

func load(key expr.MetaKey) expr.Any { return &expr.Meta{Key: key, Register: 1} }

func equals(data []byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: data} }

func offLoopback(device expr.MetaKey) clause {
	const loopbackIndex = 1
	return clause{load(device), &expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: binary.NativeEndian.AppendUint32(nil, loopbackIndex)}}
}

func udpPort(offset uint32, port uint16) clause {
	return clause{
		load(expr.MetaKeyL4PROTO), equals([]byte{unix.IPPROTO_UDP}),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: 2},
		equals(binary.BigEndian.AppendUint16(nil, port)),
	}
}

func toAddr(addr netip.Addr) clause {
	family := byte(unix.NFPROTO_IPV4)
	offset := uint32(16)
	if addr.Is6() {
		family = unix.NFPROTO_IPV6
		offset = 24
	}
	return clause{
		load(expr.MetaKeyNFPROTO), equals([]byte{family}),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: uint32(addr.BitLen() / 8)},
		equals(addr.AsSlice()),
	}
}

// removeTables removes the guard and, if asked, what a killed wg-quick has left.
func (t *Tunnel) removeTables(ofQuick bool) {
	tables := []*nftables.Table{guardTable(t.name)}
	if ofQuick {
		for _, family := range []nftables.TableFamily{nftables.TableFamilyIPv4, nftables.TableFamilyIPv6} {
			tables = append(tables, &nftables.Table{Family: family, Name: "wg-quick-" + t.name})
		}
	}
	conn := new(nftables.Conn)
	for _, table := range tables {
		conn.DelTable(conn.AddTable(table)) // whether or not there is one
	}
	_ = conn.Flush() // there may be no nftables
}

// HasKillSwitch reports whether one is closed for the tunnel.
func (t *Tunnel) HasKillSwitch() bool {
	tables, _ := new(nftables.Conn).ListTablesOfFamily(nftables.TableFamilyINet) // with no nftables, there is none
	return slices.ContainsFunc(tables, func(table *nftables.Table) bool { return table.Name == "wgmux-"+t.name })
}
