package simd

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// A step is one method, with everything but the batch fixed.
type step func(packets [][]byte) int

// A scheme is one version of LWO.
type scheme struct {
	name   string
	masked int // bytes of a data packet
	steps  func(key [32]byte, k Kernel) (encode, decode step)
	// mask is the format's own definition, for byte i of the n-th packet.
	mask func(key [32]byte, n, length, i int) byte
}

var noise = []byte("\x00\x7f\x80\xffnoise enough for any batch here")

var schemes = []scheme{
	{
		"V1", 32,
		func(key [32]byte, k Kernel) (encode, decode step) {
			m := NewV1(key, k)
			return func(packets [][]byte) int { return m.Encode(packets, noise) }, m.Decode
		},
		func(key [32]byte, n, _, i int) byte {
			if i == 1 {
				return noise[n] | 0x80
			}
			return key[i]
		},
	},
	{
		"V2", 16,
		func(key [32]byte, k Kernel) (encode, decode step) {
			m := NewV2(key, k)
			return m.Encode, m.Decode
		},
		func(key [32]byte, _, length, i int) byte {
			if i == 1 {
				return (key[0]+byte(length))&0x3f | 0x40
			}
			return key[i] + byte(length) + byte(i)
		},
	},
}

// eachKernel runs f on every scheme and kernel.
func eachKernel(t *testing.T, f func(t *testing.T, s scheme, key [32]byte, encode, decode step)) {
	for _, s := range schemes {
		for name, k := range map[string]Kernel{"Portable": Portable, "Vector": Fastest} {
			if k == Fastest && !haveVector() {
				continue
			}
			t.Run(s.name+"/"+name, func(t *testing.T) {
				key := [32]byte(randomBytes(32))
				encode, decode := s.steps(key, k)
				f(t, s, key, encode, decode)
			})
		}
	}
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(b)
	return b
}

// Both kernels are held to the definition, and so to each other. The whole
// memory is compared, so a write outside the packet fails too.
func TestEveryLengthAndAlignment(t *testing.T) {
	eachKernel(t, func(t *testing.T, s scheme, key [32]byte, encode, decode step) {
		background := randomBytes(1700)
		memory := bytes.Clone(background)
		plain := bytes.Clone(background)
		want := bytes.Clone(background)
		for start := 64; start < 128; start++ {
			copy(plain, background)
			copy(plain[start:], "\x04\x00\x00\x00")
			copy(memory, plain)
			for length := range 1501 {
				copy(want, plain)
				done := 0
				if length >= minSize {
					done = 1
					for i := range s.masked {
						want[start+i] ^= s.mask(key, 0, length, i)
					}
				}
				batch := [][]byte{memory[start : start+length]}
				if n := encode(batch); n != done || !bytes.Equal(memory, want) {
					t.Fatalf("%d bytes at %d: encoded %d to %.32x, want %.32x", length, start, n, memory[start:], want[start:])
				}
				if n := decode(batch); n != done || !bytes.Equal(memory, plain) {
					t.Fatalf("%d bytes at %d: decoded %d to %.32x", length, start, n, memory[start:])
				}
			}
		}
	})
}

func dataPackets(count int) [][]byte {
	packets := make([][]byte, count)
	for i := range packets {
		packets[i] = append([]byte{4, 0, 0, 0}, randomBytes(28+13*i)...)
	}
	return packets
}

func TestWholeBatches(t *testing.T) {
	eachKernel(t, func(t *testing.T, s scheme, key [32]byte, encode, decode step) {
		for count := range 20 {
			// The packet past the batch's end must stay as it is.
			packets := dataPackets(count + 1)
			want := dataPackets(count + 1)
			for n, p := range want[:count] {
				for i := range s.masked {
					p[i] ^= s.mask(key, n, len(p), i)
				}
			}
			if n := encode(packets[:count]); n != count || !equal(packets, want) {
				t.Fatalf("encoded %d of %d to %.32x", n, count, packets)
			}
			if n := decode(packets[:count]); n != count || !equal(packets, dataPackets(count+1)) {
				t.Fatalf("decoded %d of %d to %.32x", n, count, packets)
			}
		}
	})
}

func equal(a, b [][]byte) bool { return bytes.Equal(bytes.Join(a, nil), bytes.Join(b, nil)) }

func TestStopsAtWhatIsNotData(t *testing.T) {
	eachKernel(t, func(t *testing.T, s scheme, _ [32]byte, encode, decode step) {
		const count = 6
		for at := range count {
			for bit := range 33 {
				stops := func(name string, f step, packets [][]byte) {
					if bit < 32 {
						packets[at][bit/8] ^= 1 << (bit % 8)
					} else {
						packets[at] = nil
					}
					rest := bytes.Join(packets[at:], nil)
					if n := f(packets); n != at || !equal(packets[at:], [][]byte{rest}) {
						t.Fatalf("%s, bit %d of packet %d: did %d, or changed the rest", name, bit, at, n)
					}
				}
				stops("encode", encode, dataPackets(count))
				if isNoise := s.name == "V1" && bit >= 8 && bit < 15; !isNoise {
					masked := dataPackets(count)
					encode(masked)
					stops("decode", decode, masked)
				}
			}
		}
	})
}

func TestV1StopsWhenNoiseRunsOut(t *testing.T) {
	for _, k := range []Kernel{Fastest, Portable} {
		if n := NewV1([32]byte{}, k).Encode(dataPackets(5), noise[:3]); n != 3 {
			t.Errorf("encoded %d packets with 3 bytes of noise", n)
		}
	}
}

func FuzzKernelsAgree(f *testing.F) {
	f.Add(randomBytes(32), bytes.Repeat(dataPackets(1)[0], 3), uint8(32))
	f.Fuzz(func(t *testing.T, rawKey, input []byte, size uint8) {
		var key [32]byte
		copy(key[:], rawKey)
		run := func(f step) (int, []byte) {
			memory := bytes.Clone(input)
			var packets [][]byte
			for rest := memory; len(rest) > int(size); rest = rest[int(size)+1:] {
				packets = append(packets, rest[:size])
			}
			return f(packets), memory
		}
		for _, s := range schemes {
			encode, decode := s.steps(key, Fastest)
			portableEncode, portableDecode := s.steps(key, Portable)
			for _, pair := range [][2]step{{encode, portableEncode}, {decode, portableDecode}} {
				n, got := run(pair[0])
				if wantN, want := run(pair[1]); n != wantN || !bytes.Equal(got, want) {
					t.Errorf("%s: did %d, giving %x; want %d and %x", s.name, n, got, wantN, want)
				}
			}
		}
	})
}
