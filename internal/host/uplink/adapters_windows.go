package uplink

import (
	"errors"
	"net/netip"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/windows"
)

// typeVirtual is IF_TYPE_PROP_VIRTUAL, which WireGuardNT's and Wintun's adapters are.
const typeVirtual = 53

// unsetDNS has the servers that Windows lists where none is configured.
var unsetDNS = netip.MustParsePrefix("fec0::/10")

// Adapters returns those that are up. One whose cable is out keeps its routes, but is not.
func Adapters() (adapters []Adapter, err error) {
	first, err := adapterAddresses()
	if err != nil {
		return nil, os.NewSyscallError("GetAdaptersAddresses", err)
	}
	var table *windows.MibIpForwardTable2
	if err := windows.GetIpForwardTable2(windows.AF_UNSPEC, &table); err != nil {
		return nil, os.NewSyscallError("GetIpForwardTable2", err)
	}
	defer windows.FreeMibTable(unsafe.Pointer(table))
	for a := first; a != nil; a = a.Next {
		if a.OperStatus == windows.IfOperStatusUp {
			adapters = append(adapters, describe(a, table.Rows()))
		}
	}
	return adapters, nil
}

func adapterAddresses() (first *windows.IpAdapterAddresses, err error) {
	const flags = windows.GAA_FLAG_SKIP_ANYCAST | windows.GAA_FLAG_SKIP_MULTICAST
	size := uint32(16 << 10)
	err = windows.ERROR_BUFFER_OVERFLOW
	for errors.Is(err, windows.ERROR_BUFFER_OVERFLOW) {
		first = (*windows.IpAdapterAddresses)(unsafe.Pointer(&make([]uint64, size/8+1)[0]))
		err = windows.GetAdaptersAddresses(windows.AF_UNSPEC, flags, 0, first, &size)
	}
	return first, err
}

func describe(from *windows.IpAdapterAddresses, routes []windows.MibIpForwardRow2) Adapter {
	a := Adapter{
		Name:     windows.UTF16PtrToString(from.FriendlyName),
		Loopback: from.IfType == windows.IF_TYPE_SOFTWARE_LOOPBACK,
		Virtual:  from.IfType == typeVirtual,
	}
	for own := from.FirstUnicastAddress; own != nil; own = own.Next {
		addr, _ := netip.AddrFromSlice(own.Address.IP())
		a.Addresses = append(a.Addresses, addr.Unmap())
	}
	for server := from.FirstDnsServerAddress; server != nil; server = server.Next {
		addr, _ := netip.AddrFromSlice(server.Address.IP())
		addr = addr.Unmap()
		if addr.IsLinkLocalUnicast() {
			addr = addr.WithZone(strconv.Itoa(int(from.Ipv6IfIndex)))
		}
		if !unsetDNS.Contains(addr) {
			a.DNS = append(a.DNS, addr)
		}
	}
	for _, row := range routes {
		if row.InterfaceLuid != from.Luid {
			continue
		}
		to := addressIn(&row.DestinationPrefix.Prefix)
		r := Route{To: netip.PrefixFrom(to, int(row.DestinationPrefix.PrefixLength)), Metric: uint64(row.Metric)}
		if gateway := addressIn(&row.NextHop); !gateway.IsUnspecified() {
			r.Gateway = gateway
		}
		if to.Is4() {
			r.Metric += uint64(from.Ipv4Metric)
		} else {
			r.Metric += uint64(from.Ipv6Metric)
		}
		a.Routes = append(a.Routes, r)
	}
	return a
}

func addressIn(union *windows.RawSockaddrInet) netip.Addr {
	switch union.Family {
	case windows.AF_INET:
		return netip.AddrFrom4((*windows.RawSockaddrInet4)(unsafe.Pointer(union)).Addr)
	case windows.AF_INET6:
		return netip.AddrFrom16((*windows.RawSockaddrInet6)(unsafe.Pointer(union)).Addr)
	}
	return netip.Addr{}
}
