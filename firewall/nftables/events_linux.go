package nftables

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/mdlayher/netlink"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// listen returns a socket that hears of every change to the ruleset that k did
// not make. The library's own monitor stops for good when events are lost.
func listen(k *kernel) (*netlink.Conn, error) {
	port, err := k.port()
	if err != nil {
		return nil, err
	}
	// The kernel filters, or else our own batches could overflow the socket and
	// so call for a repair. A filter reads big-endian, and the header is native.
	const portOffset = 12
	others, err := bpf.Assemble([]bpf.Instruction{
		bpf.LoadAbsolute{Off: portOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: binary.BigEndian.Uint32(word(port)), SkipTrue: 1},
		bpf.RetConstant{Val: 1<<32 - 1},
		bpf.RetConstant{Val: 0},
	})
	if err != nil {
		return nil, err
	}
	events, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return nil, explain(err)
	}
	if err := errors.Join(events.SetBPF(others), events.SetReadBuffer(bufferSize), events.JoinGroup(unix.NFNLGRP_NFTABLES)); err != nil {
		events.Close()
		return nil, fmt.Errorf("watch the ruleset: %w", explain(err))
	}
	return events, nil
}

// nextChange waits for the end of a transaction, and reports whether it touched
// the named table.
func nextChange(events *netlink.Conn, name string) (touched bool, err error) {
	const endOfTransaction = unix.NFNL_SUBSYS_NFTABLES<<8 | unix.NFT_MSG_NEWGEN
	for ended := false; !ended; {
		messages, err := events.Receive()
		if err != nil {
			return false, err
		}
		for _, m := range messages {
			ended = m.Header.Type == endOfTransaction
			touched = touched || tableOf(m) == name
		}
	}
	return touched, nil
}

// tableOf names the inet table that an event is about. Tables, chains, rules,
// sets and objects all give it in the same attribute.
func tableOf(m netlink.Message) string {
	const headerSize = 4
	if len(m.Data) < headerSize || m.Data[0] != unix.NFPROTO_INET {
		return ""
	}
	d, err := netlink.NewAttributeDecoder(m.Data[headerSize:])
	for err == nil && d.Next() {
		if d.Type() == unix.NFTA_TABLE_NAME {
			return d.String()
		}
	}
	return ""
}
