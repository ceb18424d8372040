package poll

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// Released clients and relays speak this, so never edit it.
func TestFormat(t *testing.T) {
	const (
		goldenTicket  = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAArQ2Lc5ePq2zu1GaN5BTky_oaKkamgC3MTYFemtcQ196gfxo6qDx0GRn2FPzcedBt"
		goldenBody    = "0000000000000000000000000000000096d3070669741a2e4bdc7b7d37c8e5dd44cc06f5bd06"
		goldenRequest = "000000000000000000000000000000001dd7bc665ef730e26e8804707d60ca7d7d10366ab9e1"
	)
	keys := NewKeys("sesame")
	ticket := Ticket{Session: SessionID{1, 2}, Number: 3, Keep: 2, Hold: 4 * time.Second, Room: 5000}
	if got := keys.seal(ticket, make([]byte, nonceSize), 1); got != goldenTicket {
		t.Errorf("the ticket is %s", got)
	}
	sealed, _ := decodeTicket(goldenTicket)
	if got, ok := keys.open(sealed); !ok || got != ticket {
		t.Errorf("the ticket opens as %+v, %v", got, ok)
	}
	body := &Body{Header{Number: 3, Order: 1, Held: time.Millisecond}, stream.AppendFrame(make([]byte, ivSize+headerSize), []byte("hi"))}
	keys.Down.seal(body, 1)
	if got := hex.EncodeToString(body.bytes); got != goldenBody {
		t.Errorf("the body is %s", got)
	}
	header, rest, err := keys.Up.Open(bytes.NewReader(testenv.Must(hex.DecodeString(goldenRequest))))
	testenv.Check(t, err)
	if frames := testenv.Must(io.ReadAll(rest)); header != (Header{Order: 1}) || string(frames) != "\x00\x02hi\x00\x00" {
		t.Errorf("the request's body opens as %+v, %q", header, frames)
	}
}

func TestATicketCannotAskForTooMuch(t *testing.T) {
	keys := NewKeys("")
	sealed, _ := decodeTicket(keys.Seal(Ticket{Keep: 200, Hold: time.Minute, Room: 1 << 30}))
	if got, _ := keys.open(sealed); got != (Ticket{Keep: MaxConnections, Hold: MaxHold, Room: MaxRoom}) {
		t.Errorf("got %+v", got)
	}
}

// collect runs an inbox, and returns what ends it and gives its packets.
func collect(in *Inbox) (end func() [][]byte) {
	var got [][]byte
	var receiving sync.WaitGroup
	receiving.Go(func() {
		_ = in.Receive(func(packets [][]byte) {
			for _, p := range packets {
				got = append(got, bytes.Clone(p))
			}
		})
	})
	return func() [][]byte {
		in.End(io.EOF)
		receiving.Wait()
		return got
	}
}

func TestBodiesAreDeliveredInOrderUnlessOneIsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := NewInbox()
		end := collect(in)
		var reading sync.WaitGroup
		for order, after := range map[uint32]time.Duration{2: 0, 1: longestOvertaking / 2, 4: 2 * longestOvertaking, 3: 4 * longestOvertaking} {
			reading.Go(func() {
				time.Sleep(after)
				_, _ = in.Read(order, bytes.NewReader(stream.AppendFrame(nil, []byte{byte(order)})), false)
			})
		}
		reading.Wait()
		if got := slices.Concat(end()...); !bytes.Equal(got, []byte{1, 2, 4, 3}) {
			t.Errorf("got %v", got)
		}
	})
}

func TestAHandshakeOvertakesAndTakesNobodysTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := NewInbox()
		end := collect(in)
		start := time.Now()
		packets := [][]byte{{'a'}, transporttest.Cookie(1), {'c'}}
		var reading sync.WaitGroup
		for _, i := range []int{1, 2, 0} {
			reading.Go(func() { _, _ = in.Read(uint32(i+1), bytes.NewReader(stream.AppendFrame(nil, packets[i])), false) })
			synctest.Wait()
		}
		reading.Wait()
		want := [][]byte{packets[1], packets[0], packets[2]}
		if got := end(); !slices.EqualFunc(got, want, bytes.Equal) || time.Since(start) > 0 {
			t.Errorf("got %x after %v", got, time.Since(start))
		}
	})
}

func TestBodiesFitThePath(t *testing.T) {
	const roundTrip = 40 * time.Millisecond
	for _, c := range []struct{ bytesPerSecond, least, most int }{{10e3, minRoom, minRoom}, {300e3, 32 << 10, 256 << 10}, {1e8, MaxRoom, MaxRoom}} {
		p := newPace(roundTrip)
		for range 50 {
			p.noteAnswer(roundTrip+time.Duration(p.up)*time.Second/time.Duration(c.bytesPerSecond), p.up, answer{})
		}
		if p.up < c.least || p.up > c.most || p.down != firstRoom {
			t.Errorf("at %d bytes a second, the room is %d up and %d down", c.bytesPerSecond, p.up, p.down)
		}
	}
}

func FuzzRequest(f *testing.F) {
	keys := NewKeys("")
	f.Add(keys.Seal(Ticket{Number: 1}), []byte{0, 1, 'a', 0, 0, 0xff, 0xff}, true)
	f.Fuzz(func(t *testing.T, ticket string, frames []byte, stranger bool) {
		if sealed, ok := decodeTicket(ticket); ok {
			keys.open(sealed)
		}
		in := NewInbox()
		end := collect(in)
		_, _ = in.Read(1, bytes.NewReader(frames), stranger)
		for _, p := range end() {
			if len(p) == 0 || !bytes.Contains(frames, stream.AppendFrame(nil, p)) {
				t.Errorf("delivered %x, which was no frame", p)
			}
		}
	})
}

// A client reads whatever a proxy or the site sends, before anything is authenticated.
func FuzzResponse(f *testing.F) {
	keys := NewKeys("")
	body := &Body{Header{Number: 1, Order: 1}, stream.AppendFrame(make([]byte, ivSize+headerSize), []byte("hi"))}
	keys.Down.seal(body, 1)
	f.Add(fmt.Appendf(nil, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body.bytes), body.bytes))
	f.Add([]byte("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n\x1f\x8b\r\n0\r\n\r\n"))
	f.Add([]byte("HTTP/1.1 502 /HUSH\r\n\r\n/HUSH"))
	f.Fuzz(func(t *testing.T, response []byte) {
		c := &Client{Inbox: NewInbox(), keys: keys}
		c.End(net.ErrClosed) // so that no body waits for its turn
		a, err := c.receive(newConnection(canned{reader: bytes.NewReader(response)}), Ticket{Number: 1})
		if a.size > MaxBody || strings.Contains(fmt.Sprint(err), "HUSH") {
			t.Errorf("got %+v, %v", a, err)
		}
	})
}

type canned struct {
	net.Conn
	reader io.Reader
}

func (c canned) Read(p []byte) (int, error) { return c.reader.Read(p) }
