package nftables

import (
	"errors"
	"fmt"
	"os"
	"time"

	nft "github.com/google/nftables"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// bufferSize holds the kernel's echo of the largest batch. It is only a limit.
const bufferSize = 16 << 20

// replyTimeout bounds a batch, in which the kernel may have to load modules.
const replyTimeout = 10 * time.Second

// A kernel is one lasting netlink socket. Closing one after a change takes tens
// of milliseconds, and a lasting one stays in the namespace where it was opened.
type kernel struct {
	*nft.Conn
	socket *netlink.Conn
}

func dialKernel() (*kernel, error) {
	k := new(kernel)
	var err error
	k.Conn, err = nft.New(nft.AsLasting(), nft.WithSockOptions(func(socket *netlink.Conn) error {
		k.socket = socket
		return errors.Join(socket.SetReadBuffer(bufferSize), socket.SetWriteBuffer(bufferSize))
	}))
	return k, explain(err)
}

func (k *kernel) close() { _ = k.CloseLasting() }

// replace swaps a table for one with these chains, or for none, in one batch.
func (k *kernel) replace(name string, chains []chain) error {
	t := &nft.Table{Family: nft.TableFamilyINet, Name: name}
	k.AddTable(t) // so that there is one to delete
	k.DelTable(t)
	if chains != nil {
		k.AddTable(t)
	}
	for _, c := range chains {
		added := k.AddChain(&nft.Chain{Table: t, Name: c.name, Type: c.kind, Hooknum: c.hook, Priority: c.priority})
		for _, r := range c.rules {
			k.AddRule(&nft.Rule{Table: t, Chain: added, Exprs: r})
		}
	}
	// The kernel has answered by the time that a send returns. After a failed
	// batch it has sent fewer replies than the library would wait for.
	err := errors.Join(k.socket.SetReadDeadline(time.Now().Add(replyTimeout)), k.Flush())
	if err != nil {
		k.discardReplies()
		return fmt.Errorf("write the nftables table %s: %w", name, explain(err))
	}
	return nil
}

// discardReplies keeps what is left of one batch from answering the next.
func (k *kernel) discardReplies() {
	if raw, err := k.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			for err == nil || errors.Is(err, unix.ENOBUFS) {
				_, _, err = unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_DONTWAIT)
			}
		})
	}
}

// port returns the number by which events name this socket as their cause.
func (k *kernel) port() (uint32, error) {
	raw, err := k.socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	var self unix.Sockaddr
	if failure := raw.Control(func(fd uintptr) { self, err = unix.Getsockname(int(fd)) }); failure != nil || err != nil {
		return 0, errors.Join(failure, err)
	}
	return self.(*unix.SockaddrNetlink).Pid, nil
}

// explain adds the likely cause. A batch has an error for each message, of
// which only the first is news.
func explain(err error) error {
	var errno unix.Errno
	switch {
	case !errors.As(err, &errno):
		return err
	case errors.Is(errno, os.ErrPermission):
		return fmt.Errorf("%w (needs root or CAP_NET_ADMIN)", errno)
	case errno == unix.ENOENT || errno == unix.EOPNOTSUPP || errno == unix.EPROTONOSUPPORT:
		return fmt.Errorf("%w (the kernel needs nf_tables with inet, ct and reject)", errno)
	}
	return errno
}
