package wgconf

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/transport"
)

var (
	someKeys = strings.NewReplacer("<a>", transport.Key{1}.String(), "<b>", transport.Key{2}.String(), "<c>", transport.Key{3}.String())
	sidecar  = netip.MustParseAddrPort("127.0.0.1:9")
	untidy   = someKeys.Replace("\ufeff[ interface ]\r\n" + `privatekey = <a>
Address = 10.0.0.2/24 fd00::2 # two
MTU = 1420
SaveConfig = true
Jc = 4
PostUp = echo "$1" # %i
PreUp =
[Peer]
Endpoint = 192.0.2.1:51820
PresharedKey = <c>
PublicKey = <b>
[Socks5]
BindAddress = 127.0.0.1:1080
[Peer]
PublicKey = <c>
AllowedIPs = 10.1.0.0/16
Endpoint = 192.0.2.2:51820
PersistentKeepalive = 5
[Peer]
PublicKey = <b>
AllowedIPs = 0.0.0.0/0, ::/0
[Interface]
dns = 10.0.0.1,example.com
Table = off
`)
)

func changesFor(f *File) Changes {
	return Changes{Sidecars: map[transport.Key]netip.AddrPort{{2}: sidecar}, Keepalive: 25, ListenPort: 7, FwMark: 8, MTU: 1300, Hooks: f.Commands()}
}

func TestDerive(t *testing.T) {
	path := filepath.Join(t.TempDir(), "wg0.conf")
	if err := os.WriteFile(path, []byte(untidy), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	want := someKeys.Replace(`[Interface]
ListenPort = 7
FwMark = 8
MTU = 1300
PrivateKey = <a>
Address = 10.0.0.2/24, fd00::2
DNS = 10.0.0.1, example.com
Table = off
PostUp = echo "$1" # %i

[Peer]
PublicKey = <b>
PresharedKey = <c>
AllowedIPs = 0.0.0.0/0
AllowedIPs = ::/0
Endpoint = 127.0.0.1:9
PersistentKeepalive = 25

[Peer]
PublicKey = <c>
AllowedIPs = 10.1.0.0/16
Endpoint = 192.0.2.3:4
PersistentKeepalive = 5
`)
	changes := changesFor(file)
	changes.Direct = map[transport.Key]netip.AddrPort{{3}: netip.MustParseAddrPort("192.0.2.3:4")}
	if got := file.Derive(changes); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestDeriveForAnApp(t *testing.T) {
	file, err := Parse("wg0.conf", []byte(untidy))
	if err != nil {
		t.Fatal(err)
	}
	changes := changesFor(file)
	changes.ForApp = true
	got := file.Derive(changes)
	if strings.Contains(got, "FwMark") || strings.Contains(got, "192.0.2.1:") || !strings.Contains(got, "Endpoint = 192.0.2.2:51820") {
		t.Errorf("want no mark, and only the other peer's own endpoint, in\n%s", got)
	}
}

func FuzzDerive(f *testing.F) {
	f.Add(untidy)
	read := func(text string) (*File, error) {
		source, err := ini.Parse("wg0.conf", []byte(text))
		if err != nil {
			return nil, err
		}
		c, err := parse("wg0.conf", source)
		return &File{c, source}, err
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := read(text)
		if err != nil {
			return
		}
		derived, err := read(file.Derive(changesFor(file)))
		if err != nil {
			t.Fatal(err)
		}
		if derived.SaveConfig || derived.PublicKey != file.PublicKey || len(derived.Hooks) != len(file.Hooks) || len(derived.Peers) != len(file.Peers) {
			t.Errorf("%+v became %+v", file.Config, derived.Config)
		}
		for _, p := range derived.Peers {
			if p.Endpoint != "" && p.Endpoint != sidecar.String() {
				t.Errorf("%s is still an endpoint", p.Endpoint)
			}
		}
	})
}
