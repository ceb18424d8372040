package multiplexer

import (
	"sync/atomic"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/transport"
)

// A session numbers the paths and the control messages of one run. Its first
// four fields never change.
type session struct {
	box       *control.Box // nil without a secret
	id        control.SessionID
	clientKey transport.Key
	mode      control.Mode

	anchor   control.Anchor // as the relay last told it
	lastSeq  *atomic.Uint64 // chains number their messages too
	lastPath uint32
}

// reaches reports whether c's paths carry control messages.
func (s *session) reaches(c transport.Candidate) bool { return s.box != nil && !c.NoControl }

func (s *session) newPathID() uint32 {
	s.lastPath++
	return s.lastPath
}

func (s *session) newMessage(kind control.Kind, path uint32) control.Message {
	return control.Message{Kind: kind, Session: s.id, Path: path, Seq: s.lastSeq.Add(1)}
}

func (s *session) newJoin(path uint32) control.Message {
	join := s.newMessage(control.Join, path)
	join.ClientKey = s.clientKey
	join.Mode = s.mode
	join.Capabilities = control.Measuring | control.Noticing | control.Chaining
	join.Anchor = s.anchor
	return join
}

// open returns the message in packet, if the relay sent it to this session on that path.
func (s *session) open(packet []byte, path uint32) (control.Message, bool) {
	message, ok := s.box.Open(packet)
	return message, ok && message.Session == s.id && message.Path == path
}
