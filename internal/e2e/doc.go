// Package e2e tests the wgmux program as its users run it: between real
// WireGuard interfaces, in network namespaces.
//
// The tests assert outcomes, and only log the times that they saw. They need
// root, and Debian's iproute2, nftables, wireguard-tools and iputils-ping. The
// one on kernel WireGuard also needs linux-image-amd64, qemu-system-x86,
// busybox-static, kmod, xz-utils and cpio.
package e2e
