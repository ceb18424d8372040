package resolve

import (
	"errors"
	"net/netip"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/windows"
)

func thisSystem() system {
	dir, _ := windows.GetSystemDirectory() // without it there is no hosts file
	return system{root: os.DirFS(dir), hostsFile: "drivers/etc/hosts", tunnels: liveTunnels, native: adapterServers}
}

// adapterServers lists the servers of adapters that are up and have a gateway.
func adapterServers() (servers []netip.Addr) {
	const virtual = 53 // IF_TYPE_PROP_VIRTUAL, which WireGuard's adapters are
	var first *windows.IpAdapterAddresses
	size := uint32(16 << 10)
	var err error = windows.ERROR_BUFFER_OVERFLOW
	for errors.Is(err, windows.ERROR_BUFFER_OVERFLOW) {
		first = (*windows.IpAdapterAddresses)(unsafe.Pointer(&make([]uint64, size/8+1)[0]))
		err = windows.GetAdaptersAddresses(windows.AF_UNSPEC, windows.GAA_FLAG_INCLUDE_GATEWAYS, 0, first, &size)
	}
	for a := first; err == nil && a != nil; a = a.Next {
		if a.OperStatus != windows.IfOperStatusUp || a.FirstGatewayAddress == nil || a.IfType == virtual {
			continue
		}
		for s := a.FirstDnsServerAddress; s != nil; s = s.Next {
			addr, _ := netip.AddrFromSlice(s.Address.IP())
			addr = addr.Unmap()
			if addr.IsLinkLocalUnicast() {
				addr = addr.WithZone(strconv.Itoa(int(a.Ipv6IfIndex)))
			}
			// Windows lists fec0:0:0:ffff::1 to 3 where nothing is configured.
			if usable(addr) && !netip.MustParsePrefix("fec0::/10").Contains(addr) {
				servers = append(servers, addr)
			}
		}
	}
	return distinct(servers)
}
