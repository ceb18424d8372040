package cover

import (
	"io"
	"net"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/lobby"
	"github.com/wgmux/wgmux/internal/carrier/stream"
)

const (
	dialTimeout = 10 * time.Second
	spliceSize  = 8 << 10 // each way, for each stranger in the lobby
)

// splice copies between a stranger and the site, until the site hangs up or the
// lobby ends the stranger's connection. It says nothing of its own.
func (c *Cover) splice(stranger *stream.Socket, opening []byte) {
	defer stranger.Close()
	if stranger.SetWriteDeadline(time.Time{}) != nil {
		return // evicted already
	}
	site, err := net.DialTimeout("tcp", c.site, dialTimeout)
	if err != nil {
		c.warning.Do(func() { c.logger.Warn("the cover cannot be reached, so strangers get no answer", "error", err) })
		return
	}
	defer site.Close()
	_ = site.SetDeadline(time.Now().Add(lobby.Timeout)) // nothing reads a stranger that has sent its FIN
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

// pour hides the connections' own ways to copy, which take larger buffers.
func pour(to io.Writer, from io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, spliceSize))
	return err
}
