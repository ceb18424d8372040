package ss

import (
	"bytes"
	"crypto/hkdf"
	"crypto/sha1"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

const password = "a password for tests"

var methods = []string{"aes-128-gcm", "aes-256-gcm", "chacha20-ietf-poly1305"}

func newCodec(t testing.TB, c Options, server bool) *codec {
	s, err := c.parse()
	if err != nil {
		t.Fatal(err)
	}
	return s.codec(server)
}

func batchOf(p []byte) *transport.Batch { return &transport.Batch{Packets: [][]byte{bytes.Clone(p)}} }

func (c *codec) encodeOne(p []byte) []byte {
	b := batchOf(p)
	c.Encode(b)
	return b.Packets[0]
}

func (c *codec) accepts(datagram []byte) bool {
	b := batchOf(datagram)
	c.Decode(b)
	return len(b.Packets) > 0
}

func TestConformance(t *testing.T) {
	for _, method := range methods {
		config := Options{Method: method, Password: password}
		t.Run(method, func(t *testing.T) {
			transporttest.Run(t, transporttest.Subject{
				Listen: func(address string) (transport.Listener, error) { return Listen(address, config) },
				Candidate: func(address string) transport.Candidate {
					c, _ := Candidate(address, config) // Listen has checked the config
					return c
				},
			})
		})
	}
}

func TestBadConfig(t *testing.T) {
	target := func(target string) Options { return Options{methods[0], password, target} }
	for _, test := range []struct {
		config Options
		want   string
	}{
		{Options{Method: password, Password: methods[0]}, "method must be"},
		{Options{Method: methods[0]}, "password is empty"},
		{target("example.com"), "want host:port"},
		{target(":51820"), "want host:port"},
		{target("example.com:0"), "port must be"},
		{target("example.com:65536"), "port must be"},
		{target("[fe80::1%eth0]:1"), "zone"},
		{target(strings.Repeat("a", 256) + ":1"), "longer than 255"},
	} {
		_, dialErr := Candidate("127.0.0.1:1", test.config)
		_, listenErr := Listen("127.0.0.1:0", test.config)
		for _, err := range []error{dialErr, listenErr} {
			if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), password) {
				t.Errorf("got %v, want %q and no password", err, test.want)
			}
		}
	}
}

func TestOverhead(t *testing.T) {
	for _, test := range []struct {
		method, target string
		want           int
	}{
		{"aes-128-gcm", "", 39},
		{"aes-256-gcm", "", 55},
		{"chacha20-ietf-poly1305", "[::ffff:10.0.0.1]:1", 55},
		{"aes-256-gcm", "[::1]:1", 67},
		{"aes-256-gcm", "a.example:1", 67},
		{"aes-256-gcm", "wireguard.example.com:1", 73},
	} {
		c, err := Candidate("192.0.2.1:443", Options{test.method, password, test.target})
		if err != nil || c.Overhead != test.want || c.Name != "ss://192.0.2.1:443" {
			t.Errorf("%+v: got %q with overhead %d, %v", test, c.Name, c.Overhead, err)
		}
	}
}

func TestServerEchoesTheTarget(t *testing.T) {
	server := newCodec(t, Options{methods[0], password, ""}, true)
	for target, want := range map[string]string{
		"10.0.0.1:258":  "\x01\x0a\x00\x00\x01\x01\x02",
		"[::1]:258":     "\x04" + strings.Repeat("\x00", 15) + "\x01\x01\x02",
		"a.example:258": "\x03\x09a.example\x01\x02",
	} {
		client := newCodec(t, Options{methods[0], password, target}, false)
		request := client.encodeOne([]byte("ping"))
		server.Decode(&transport.Batch{Packets: [][]byte{request}})
		clear(request)
		if got, _ := client.cipher.open(server.encodeOne([]byte("pong"))); string(got) != want+"pong" {
			t.Errorf("the reply for %s is %q", target, got)
		}
	}
}

func TestRejects(t *testing.T) {
	for _, method := range methods {
		c := newCodec(t, Options{Method: method, Password: password}, true)
		p := transporttest.Data(1, 1, 64)
		datagram := c.encodeOne(p)
		if !c.accepts(datagram) {
			t.Fatalf("%s: rejected a good datagram", method)
		}
		if again := c.encodeOne(p); bytes.Equal(again[:16], datagram[:16]) {
			t.Errorf("%s: a salt came twice", method)
		}
		if c.accepts(p) || newCodec(t, Options{Method: method, Password: "another"}, true).accepts(datagram) {
			t.Errorf("%s: accepted plain WireGuard, or a wrong password", method)
		}
		for i := range datagram {
			altered := bytes.Clone(datagram)
			altered[i]++
			if c.accepts(altered) || c.accepts(datagram[:i]) {
				t.Errorf("%s: accepted a datagram altered or cut at byte %d", method, i)
			}
		}
	}
}

func TestSubkeyIsHKDF(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for i := range 200 {
		size := 16 << (i % 2)
		input := make([]byte, 2*size)
		_, _ = random.Read(input)
		master := input[:size]
		salt := input[size:]
		want, err := hkdf.Key(sha1.New, master, salt, "ss-subkey", size)
		if got := subkey(master, salt); err != nil || !bytes.Equal(got[:size], want) {
			t.Fatalf("got %x, want %x, %v", got[:size], want, err)
		}
	}
}

// Go's ciphers cannot be given a new key, so each datagram makes its own.
func TestAllocations(t *testing.T) {
	if testenv.Race {
		t.Skip("under the race detector, saving a hash's state allocates")
	}
	for method, most := range map[string]float64{"aes-128-gcm": 2, "aes-256-gcm": 2, "chacha20-ietf-poly1305": 1} {
		c := newCodec(t, Options{Method: method, Password: password}, true)
		packets := [][]byte{transporttest.Data(1, 1, 1400)}
		var b transport.Batch
		both := testing.AllocsPerRun(100, func() {
			b.Reset(packets)
			c.Encode(&b)
			c.Decode(&b)
		})
		if both > 2*most || len(b.Packets) != 1 {
			t.Errorf("%s: %v allocations to encode and decode, giving %d packets", method, both, len(b.Packets))
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(uint8(0), []byte("\x01\x7f\x00\x00\x01\xca\x6cpayload"))
	f.Add(uint8(1), []byte("\x03\x01a\x00\x01"))
	f.Add(uint8(2), append([]byte{typeIPv6}, make([]byte, 60)...))
	f.Fuzz(func(t *testing.T, method uint8, input []byte) {
		c := newCodec(t, Options{Method: methods[int(method)%len(methods)], Password: password}, true)
		if c.accepts(input) {
			t.Error("accepted a forgery")
		}
		// Seal the input too, to reach the address parser.
		datagram := make([]byte, c.cipher.overhead()+len(input))
		copy(datagram[c.cipher.saltSize():], input)
		if err := c.cipher.seal(datagram); err != nil {
			t.Fatal(err)
		}
		b := batchOf(datagram)
		c.Decode(b)
		if len(b.Packets) > 0 && string(*c.target.Load())+string(b.Packets[0]) != string(input) {
			t.Errorf("split into %x and %x", *c.target.Load(), b.Packets[0])
		}
	})
}

func FuzzTarget(f *testing.F) {
	for _, target := range []string{defaultTarget, "[::1]:1", "example.com:443"} {
		f.Add(target)
	}
	f.Fuzz(func(t *testing.T, target string) {
		if a, err := parseTarget(target); err == nil {
			if _, rest, ok := cutAddress(a); !ok || len(rest) > 0 {
				t.Errorf("%x is not one address", a)
			}
		}
	})
}
