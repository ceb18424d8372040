package provision

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/awg"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func TestDrawnSettings(t *testing.T) {
	const nine = "Jc Jmin Jmax S1 S2 H1 H2 H3 H4"
	with2 := strings.Replace(nine, "S2", "S2 S3 S4", 1) + " I1"
	random := rand.New(rand.NewPCG(1, 2))
	for version, want := range map[string]string{Amnezia1: nine, Amnezia2: with2, Amnezia3: with2 + " HeaderProtectionKey RandomTrailers"} {
		seen := map[awg.Options]bool{}
		for range 500 {
			o := drawAmnezia(version, random)
			seen[o] = true
			var keys []string
			for key, value := range o.All() {
				keys = append(keys, key)
				if version == Amnezia1 && strings.Contains(value, "-") {
					t.Fatalf("1.0 has no ranges, but %s = %s", key, value)
				}
			}
			if got := strings.Join(keys, " "); got != want {
				t.Fatalf("%s has %s", version, got)
			}
			sizes := []int{148 + o.S[0], 92 + o.S[1], 64 + o.S[2]}
			for data := 32; data < 160; data += 16 {
				sizes = append(sizes, data+o.S[3])
			}
			if slices.Contains(sizes, 92) || slices.Contains(sizes, 148) || sizes[0] == sizes[1] {
				t.Fatalf("%s has the sizes %v", version, sizes)
			}
			mtu := testenv.Must(awg.Candidate("192.0.2.1:1", o, transport.Key{}, transport.Key{})).MTU(0)
			if mtu != 1420 || o.H[3].High >= 1<<31 || o.NeedsClientKey() == (version == Amnezia3) {
				t.Fatalf("%s: %+v", version, o)
			}
		}
		if len(seen) != 500 {
			t.Errorf("%s: only %d differ", version, len(seen))
		}
	}
}

func TestTheFirstPacketIsADNSAnswer(t *testing.T) {
	clientEnd, _, err := awg.Codecs(drawAmnezia(Amnezia2, newRandom()), transport.Key{}, transport.Key{})
	testenv.Check(t, err)
	b := transport.Batch{Packets: [][]byte{transporttest.Initiation(1, transport.Key{})}}
	testenv.Must(clientEnd(nil)).Encode(&b)
	var m dnsmessage.Message
	if err := m.Unpack(b.Packets[0]); err != nil || !m.Response || len(m.Answers) != 1 || m.Answers[0].Header.Name != m.Questions[0].Name {
		t.Errorf("%x is %+v, %v", b.Packets[0], m, err)
	}
}

func TestNetworksAvoidTheMachinesOwn(t *testing.T) {
	tens := netip.MustParsePrefix("10.0.0.5/8")
	got, err := pickNetworks([]netip.Prefix{tens})
	if err != nil || len(got) != 1 || got[0].Overlaps(tens) || !got[0].Addr().IsPrivate() {
		t.Errorf("without IPv6: %v, %v", got, err)
	}
	got, err = pickNetworks([]netip.Prefix{netip.MustParsePrefix("::1/128")})
	if err != nil || len(got) != 2 || !got[1].Addr().IsPrivate() {
		t.Errorf("with IPv6: %v, %v", got, err)
	}
	if got, err := pickNetworks([]netip.Prefix{tens, netip.MustParsePrefix("172.16.0.1/12")}); err == nil {
		t.Errorf("with no room: %v", got)
	}
}
