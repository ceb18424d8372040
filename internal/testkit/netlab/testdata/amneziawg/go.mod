// A module of its own, so that wgmux does not depend on amneziawg-go.
module amneziapeer

go 1.26.0

tool github.com/amnezia-vpn/amneziawg-go

require github.com/amnezia-vpn/amneziawg-go v0.2.19

require (
	github.com/google/btree v1.1.3 // indirect
	golang.org/x/crypto v0.60.0 // indirect
	golang.org/x/net v0.64.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/time v0.9.0 // indirect
	golang.zx2c4.com/wintun v0.0.0-20230126152724-0fa3db229ce2 // indirect
	gvisor.dev/gvisor v0.0.0-20250503011706-39ed1f5ac29c // indirect
)
