package quic

import (
	"crypto/tls"
	"net"

	quicgo "github.com/quic-go/quic-go"

	"github.com/wgmux/wgmux/transport"
)

// Anyone can read a client's first packets. These are Chrome's numbers in them,
// as far as quic-go takes any. The idle timeout stays ours: Chrome's 30 s would
// end a quiet tunnel.
const (
	chromeStreamWindow     = 6 << 20
	chromeConnectionWindow = 15 << 20
	chromeStreams          = 100
	chromeUniStreams       = 103
	chromePacketIPv4       = 1250
	chromePacketIPv6       = 1230
)

var chromeCurves = []tls.CurveID{tls.X25519MLKEM768, tls.X25519, tls.CurveP256, tls.CurveP384}

func clientConfig(pathMTU int, remote net.Addr) *quicgo.Config {
	// The default MTU is a guess, and too large a first packet would never
	// arrive. Chrome's sizes fit any path of 1280 bytes.
	size := chromePacketIPv6
	if isIPv4(remote) {
		size = chromePacketIPv4
	}
	if pathMTU < transport.DefaultPathMTU {
		size = packetSize(pathMTU, remote)
	}
	config := newConfig(size)
	config.Versions = []quicgo.Version{quicgo.Version1}
	config.MaxIncomingStreams = chromeStreams
	config.MaxIncomingUniStreams = chromeUniStreams
	config.InitialStreamReceiveWindow = chromeStreamWindow
	config.MaxStreamReceiveWindow = chromeStreamWindow
	config.InitialConnectionReceiveWindow = chromeConnectionWindow
	config.MaxConnectionReceiveWindow = chromeConnectionWindow
	return config
}

// emptyIDs are a browser's, whose socket has one connection.
type emptyIDs struct{}

func (emptyIDs) GenerateConnectionID() (quicgo.ConnectionID, error) {
	return quicgo.ConnectionIDFromBytes(nil), nil
}

func (emptyIDs) ConnectionIDLen() int { return 0 }
