package cover

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/stream"
)

const (
	dialTimeout = 10 * time.Second
	spliceSize  = 8 << 10 // each way, for each stranger in the lobby
)

var errItself = errors.New("its address is this listener's own")

// splice copies between a stranger and the site, until the site hangs up or the
// lobby ends the stranger's connection. It says nothing of its own.
func (c *Cover) splice(stranger *stream.Socket, opening []byte) {
	defer stranger.Close()
	// Nothing else would notice that end during the dial, or after the stranger's FIN.
	ctx, cancel := context.WithCancel(context.Background())
	stranger.OnLeave(cancel)
	site, err := c.dial(ctx, stranger.LocalAddr())
	if err != nil {
		if ctx.Err() == nil {
			c.warning.Do(func() { c.logger.Warn("the cover cannot be reached, so strangers get no answer", "error", err) })
		}
		return
	}
	context.AfterFunc(ctx, func() { site.Close() })
	go func() {
		_, err := site.Write(opening)
		if err == nil {
			err = pour(site, stranger)
		}
		if err == nil {
			_ = site.(*net.TCPConn).CloseWrite()
		} else {
			site.Close()
		}
	}()
	_ = pour(stranger, site)
}

// dial refuses the listener's own address, where each splice would start another.
func (c *Cover) dial(ctx context.Context, own net.Addr) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		if address == own.String() {
			return errItself
		}
		return nil
	}}
	return dialer.DialContext(ctx, "tcp", c.site)
}

// pour hides the connections' own ways to copy, which take larger buffers.
func pour(to io.Writer, from io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, spliceSize))
	return err
}
