package awg

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

const (
	version1 = "Jc=4;Jmin=40;Jmax=90;S1=37;S2=118;H1=211000417;H2=733000052;H3=1290000686;H4=1847302911"
	version2 = version1 + ";S3=21;S4=14;H1=100-900;H2=1000-1900;H3=2000-2900;H4=1500000000-1600000000;I1=<b 0xc7><r 8><t>"
	version3 = version2 + ";HeaderProtectionKey=3q0tW1m8Hc5kYvB2oJ7xNfR9uLgE4aZsD6pTiKwQyU0=;RandomTrailers=on"
	// Each of these takes up a tenth of all words.
	wideWords  = ";H1=100000000-500000000;H2=600000000-1000000000;H3=1050000000-1450000000;H4=1500000000-2100000000"
	stockWords = ";H1=;H2=;H3=;H4="
)

var (
	serverKey = transport.Key{1}
	clientKey = transport.Key{2}
)

func parse(text string) (o Options, _ error) {
	for pair := range strings.SplitSeq(text, ";") {
		key, value, _ := strings.Cut(pair, "=")
		if err := o.Set(key, value); err != nil {
			return o, err
		}
	}
	return o, o.Check()
}

func newEnds(t testing.TB, text string) (client, server *codec) {
	return ends(t, testenv.Must(parse(text)), serverKey, clientKey)
}

func TestConformance(t *testing.T) {
	for name, text := range map[string]string{"1.0": version1, "2.0": version2, "3.1": version3 + stockWords} {
		t.Run(name, func(t *testing.T) {
			o := testenv.Must(parse(text + ";I1=;Jc=0")) // the suite wants nothing but what it sent
			var anyKey transport.Key
			transporttest.Run(t, transporttest.Subject{
				Listen:    func(a string) (transport.Listener, error) { return Listen(a, o, anyKey) },
				Candidate: func(a string) transport.Candidate { return testenv.Must(Candidate(a, o, anyKey, anyKey)) },
			})
		})
	}
}

// Control messages, and the pieces of a split packet, only have the shape of data.
func TestAnyTypeFourPacketCrossesUnchanged(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, text := range []string{version1, version2, version3, version3 + wideWords, version3 + wideWords + ";HeaderProtectionKey="} {
		client, server := newEnds(t, text)
		client.opening = false
		for size := 32; size < 1500; size++ {
			p := transporttest.Data(random.Uint32(), random.Uint64(), size)
			for _, way := range [][2]*codec{{client, server}, {server, client}} {
				sent := apply(way[0].Encode, p)
				if len(sent) != 1 || len(sent[0]) != size+client.shapes[wire.Data].prefix {
					t.Fatalf("%s: %d bytes became %x", text, size, sent)
				}
				if got := apply(way[1].Decode, sent...); len(got) != 1 || !bytes.Equal(got[0], p) {
					t.Fatalf("%s: %x came out as %x", text, p, got)
				}
			}
		}
	}
}

// The real peer takes the first kind that fits. Without redrawing, a quarter would be lost.
func TestDataNeverLooksLikeAHandshake(t *testing.T) {
	o := testenv.Must(parse(version3 + wideWords))
	_, server := ends(t, o, serverKey, clientKey)
	for i := range 2000 {
		datagram := apply(server.Encode, transporttest.Data(1, uint64(i), 1000))[0]
		for k, words := range o.H[:3] {
			if words.has(word(inside(o, datagram, []byte{byte(k + 1), 0, 0, 0}))) {
				t.Fatalf("packet %d fits H%d", i, k+1)
			}
		}
	}
}

func TestDecoys(t *testing.T) {
	client, server := newEnds(t, version2+wideWords+";Jc=20;I1=<b 0x4142><rc 3><rd 2><dz 2><d>;I4=<t><c><r 30>")
	data := transporttest.Data(1, 1, 64)
	initiation := transporttest.Initiation(1, serverKey)
	for count, p := range [][]byte{data, initiation, initiation} {
		sent := apply(client.Encode, p)
		if len(sent) != 2+20+1 {
			t.Fatalf("burst %d has %d datagrams", count, len(sent))
		}
		if !regexp.MustCompile(`^AB[a-zA-Z]{3}\d\d\x00\x00$`).Match(sent[0]) {
			t.Errorf("I1 is %q", sent[0])
		}
		age := time.Since(time.Unix(int64(binary.BigEndian.Uint32(sent[1])), 0))
		if len(sent[1]) != 38 || age.Abs() > time.Hour || binary.BigEndian.Uint32(sent[1][4:]) != uint32(count) {
			t.Errorf("I4 of burst %d is %x", count, sent[1])
		}
		for _, junk := range sent[2:22] {
			if len(junk) < 40 || len(junk) > 90 {
				t.Errorf("junk of %d bytes", len(junk))
			}
		}
		if got := apply(server.Decode, sent...); len(got) != 1 || !bytes.Equal(got[0], p) {
			t.Errorf("burst %d decodes to %x", count, got)
		}
	}
	for name, got := range map[string][][]byte{
		"later data":            apply(client.Encode, data),
		"the server's data":     apply(server.Encode, data),
		"the server's response": apply(server.Encode, transporttest.Response(2, 1, clientKey)),
	} {
		if len(got) != 1 {
			t.Errorf("%s went out as %d datagrams", name, len(got))
		}
	}
}

func TestAServerSignsOnlyForTheRightKey(t *testing.T) {
	_, serverEnd, err := Codecs(testenv.Must(parse(version2)), serverKey, transport.Key{})
	testenv.Check(t, err)
	server := testenv.Must(serverEnd(nil))
	response := transporttest.Response(2, 1, clientKey)
	if sent := apply(server.Encode, response); len(sent) != 0 {
		t.Errorf("without a key, it sent %x", sent)
	}
	for key, want := range map[transport.Key]int{{3}: 0, clientKey: 1} {
		server.(transport.ClientKeyUser).SetClientKey(key)
		if sent := apply(server.Encode, response); len(sent) != want {
			t.Errorf("with the key %v, it sent %x", key, sent)
		}
	}
}

// A relay gets the initiation inside a join, and sends WireGuard's cookie reply bare.
func TestACookieForAnUnseenInitiationCrosses(t *testing.T) {
	client, server := newEnds(t, version3)
	cookie := transporttest.Cookie(7)
	if got := apply(client.Decode, apply(server.Encode, cookie)...); len(got) != 1 || !bytes.Equal(got[0], cookie) {
		t.Errorf("got %x", got)
	}
}

func TestHandshakesHoldBoundedState(t *testing.T) {
	client, server := newEnds(t, version2)
	for i := range 100 {
		apply(server.Decode, apply(client.Encode, transporttest.Initiation(uint32(i), serverKey))...)
	}
	if len(server.in.pending) != maxPending {
		t.Errorf("%d are remembered", len(server.in.pending))
	}
}

func TestDataAllocatesNothing(t *testing.T) {
	for _, text := range []string{version1, version2, version3} {
		client, server := newEnds(t, text)
		packets := [][]byte{transporttest.Data(1, 1, 1452)}
		var b transport.Batch
		if n := testing.AllocsPerRun(100, func() {
			setWord(packets[0], uint32(wire.Data)) // Encode has changed it
			b.Reset(packets)
			client.Encode(&b)
			server.Decode(&b)
		}); n != 0 || len(b.Packets) != 1 {
			t.Errorf("%s: %v allocations, and %d packets", text, n, len(b.Packets))
		}
	}
}
