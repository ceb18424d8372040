package routemsg

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// This compiles only if our numbers are those that x/sys has from Apple's headers.
var _ = [1]struct{}{}[0|
	(headerSize^unix.SizeofRtMsghdr)|
	(lengthAt^unsafe.Offsetof(unix.RtMsghdr{}.Msglen))|
	(versionAt^unsafe.Offsetof(unix.RtMsghdr{}.Version))|
	(typeAt^unsafe.Offsetof(unix.RtMsghdr{}.Type))|
	(indexAt^unsafe.Offsetof(unix.RtMsghdr{}.Index))|
	(flagsAt^unsafe.Offsetof(unix.RtMsghdr{}.Flags))|
	(addressesAt^unsafe.Offsetof(unix.RtMsghdr{}.Addrs))|
	(errnoAt^unsafe.Offsetof(unix.RtMsghdr{}.Errno))|
	(ipv4At^unsafe.Offsetof(unix.RawSockaddrInet4{}.Addr))|
	(ipv6At^unsafe.Offsetof(unix.RawSockaddrInet6{}.Addr))|
	(version^unix.RTM_VERSION)|
	(typeAdd^unix.RTM_ADD)|(typeDelete^unix.RTM_DELETE)|(typeChange^unix.RTM_CHANGE)|(typeGet^unix.RTM_GET)|
	(typeNewAddress^unix.RTM_NEWADDR)|(typeDelAddress^unix.RTM_DELADDR)|(typeInterface^unix.RTM_IFINFO)|
	(flagUp^unix.RTF_UP)|(flagHost^unix.RTF_HOST)|(flagLinkLayer^unix.RTF_LLINFO)|
	(flagCloned^unix.RTF_WASCLONED)|(flagScoped^unix.RTF_IFSCOPE)|
	(destination^unix.RTAX_DST)|(gateway^unix.RTAX_GATEWAY)|(netmask^unix.RTAX_NETMASK)|
	(familyIPv4^unix.AF_INET)|(familyIPv6^unix.AF_INET6)]
