package nftables

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	nft "github.com/google/nftables"
	"golang.org/x/sys/unix"
)

var errOwned = errors.New("belongs to a running process")

// claim makes this process the owner of a table. The lock is an abstract Unix
// socket: like the table it belongs to a network namespace, and it ends with
// its process, however that dies.
func claim(table string) (io.Closer, error) {
	addr := &net.UnixAddr{Net: "unix", Name: "@" + table}
	lock, err := net.ListenUnix("unix", addr)
	if errors.Is(err, unix.EADDRINUSE) {
		return nil, fmt.Errorf("the table %s %w%s; stop that first", table, errOwned, ownerOf(addr))
	} else if err != nil {
		return nil, fmt.Errorf("lock the table %s: %w", table, err)
	}
	return lock, nil
}

// ownerOf needs no help from the owner, which never accepts.
func ownerOf(addr *net.UnixAddr) (description string) {
	conn, err := net.DialUnix("unix", nil, addr)
	if err != nil {
		return ""
	}
	defer conn.Close()
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if owner, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil && owner.Pid != 0 {
				description = fmt.Sprintf(" (pid %d)", owner.Pid)
			}
		})
	}
	return description
}

func remove(tunnel string) (removed []string, err error) {
	k, err := dialKernel()
	if err != nil {
		return nil, fmt.Errorf("reach nftables: %w", err)
	}
	defer k.close()
	tables, err := k.ListTablesOfFamily(nft.TableFamilyINet)
	if err != nil {
		return nil, fmt.Errorf("list nftables tables: %w", explain(err))
	}
	var failures []error
	for _, t := range tables {
		named := t.Name == tablePrefix+tunnel || (tunnel == "" && strings.HasPrefix(t.Name, tablePrefix))
		if !named && !strings.HasPrefix(t.Name, markPrefix) {
			continue
		}
		lock, err := claim(t.Name)
		if err == nil {
			err = k.replace(t.Name, nil)
			lock.Close()
		}
		switch {
		case err == nil:
			removed = append(removed, t.Name)
		case named || !errors.Is(err, errOwned): // else it serves another tunnel
			failures = append(failures, err)
		}
	}
	return removed, errors.Join(failures...)
}
