package resolve

import (
	"net/netip"
	"strings"
	"testing"
)

func TestIsPublic(t *testing.T) {
	for want, all := range map[bool]string{
		true: "192.0.2.1 100.128.0.1 172.32.0.1 2001:db8::1 ::ffff:192.0.2.1 64:ff9b::192.0.2.1",
		false: "0.0.0.0 0.1.2.3 127.0.0.2 10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 169.254.1.1 198.18.0.1 224.0.0.1 255.255.255.255 " +
			":: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::1 fd00::1 fe80::1 fec0::1 ff02::1 2001:db8::1%eth0",
	} {
		for addr := range strings.FieldsSeq(all) {
			if IsPublic(netip.MustParseAddr(addr)) != want {
				t.Errorf("%s: want %v", addr, want)
			}
		}
	}
}
