package wgquick

import (
	"encoding/binary"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// guardTable is not named "wgmux-...", as kill switches are.
func guardTable(name string) *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamilyINet, Name: "wgmux_up_" + name}
}

// setGuard confines WireGuard's port to loopback. Otherwise one authentic packet
// from outside would make it roam, and answer undisguised.
//
// It also gives replies the mark back, which a detour needs under strict
// reverse-path filtering, and which wg-quick does only for a /0.
func setGuard(name string, port uint16, mark uint32) error {
	const (
		sourcePort      = 0
		destinationPort = 2
		loopbackIndex   = 1
	)
	compare := func(op expr.CmpOp, data ...byte) expr.Any { return &expr.Cmp{Op: op, Register: 1, Data: data} }
	load := func(key expr.MetaKey) expr.Any { return &expr.Meta{Key: key, Register: 1} }
	drop := func(device expr.MetaKey, offset uint32) []expr.Any {
		return []expr.Any{
			load(device), compare(expr.CmpOpNeq, binary.NativeEndian.AppendUint32(nil, loopbackIndex)...),
			load(expr.MetaKeyL4PROTO), compare(expr.CmpOpEq, unix.IPPROTO_UDP),
			&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: 2},
			compare(expr.CmpOpEq, binary.BigEndian.AppendUint16(nil, port)...),
			&expr.Verdict{Kind: expr.VerdictDrop},
		}
	}
	isMark := compare(expr.CmpOpEq, binary.NativeEndian.AppendUint32(nil, mark)...)

	conn := new(nftables.Conn)
	table := guardTable(name)
	conn.DelTable(conn.AddTable(table)) // whether or not there is one
	conn.AddTable(table)
	add := func(chain string, hook *nftables.ChainHook, rule ...expr.Any) {
		c := conn.AddChain(&nftables.Chain{Table: table, Name: chain, Type: nftables.ChainTypeFilter, Hooknum: hook, Priority: nftables.ChainPriorityMangle})
		conn.AddRule(&nftables.Rule{Table: table, Chain: c, Exprs: rule})
	}
	add("input", nftables.ChainHookInput, drop(expr.MetaKeyIIF, destinationPort)...)
	add("output", nftables.ChainHookOutput, drop(expr.MetaKeyOIF, sourcePort)...)
	add("save-mark", nftables.ChainHookPostrouting, load(expr.MetaKeyMARK), isMark, &expr.Ct{Key: expr.CtKeyMARK, Register: 1, SourceRegister: true})
	add("restore-mark", nftables.ChainHookPrerouting, &expr.Ct{Key: expr.CtKeyMARK, Register: 1}, isMark, &expr.Meta{Key: expr.MetaKeyMARK, Register: 1, SourceRegister: true})
	return conn.Flush()
}

func removeGuard(name string) {
	conn := new(nftables.Conn)
	conn.DelTable(guardTable(name))
	_ = conn.Flush() // there may be none
}

// HasKillSwitch reports whether one is closed for the tunnel.
func (t *Tunnel) HasKillSwitch() bool {
	tables, _ := new(nftables.Conn).ListTablesOfFamily(nftables.TableFamilyINet) // with no nftables, there is none
	return slices.ContainsFunc(tables, func(table *nftables.Table) bool { return table.Name == "wgmux-"+t.name })
}
