//go:build wasip1

// Command guest is a WATER v1 module for tests. Its configuration is a key.
// With one, the ends exchange a greeting and XOR the stream with it. Without
// one, it changes nothing.
package main

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// WASI's error numbers, negated.
const (
	canceled = -11
	invalid  = -28
	protocol = -65
)

const greeting = "hello"

var (
	key                   []byte
	app, network, control *os.File
)

func main() {}

//go:wasmimport env water_dial_fixed
func hostDial() int32

//go:wasmimport env water_accept
func hostAccept() int32

//go:wasmexport watm_init_v1
func initialize() int32 {
	var err error
	if key, err = os.ReadFile("/conf/watm.cfg"); errors.Is(err, os.ErrNotExist) {
		return 0
	}
	if err != nil || len(key) == 0 {
		return invalid
	}
	// Nothing else may be within reach.
	for _, path := range []string{"/etc/passwd", "/conf/../etc/passwd", "/conf/other"} {
		if _, err := os.Open(path); err == nil {
			panic("opened " + path)
		}
	}
	if os.WriteFile("/conf/watm.cfg", nil, 0o600) == nil {
		panic("wrote the configuration")
	}
	time.Sleep(time.Millisecond) // timers work
	return 0
}

//go:wasmexport watm_dial_v1
func dial(fd int32) int32 { return handshake(fd, hostDial()) }

//go:wasmexport watm_accept_v1
func accept(fd int32) int32 { return handshake(fd, hostAccept()) }

func handshake(appFD, networkFD int32) int32 {
	if networkFD < 0 {
		return networkFD
	}
	app = open(appFD)
	network = open(networkFD)
	if key != nil {
		b := []byte(greeting)
		mask(b, 0)
		if _, err := network.Write(b); err != nil {
			return protocol
		}
		_, err := io.ReadFull(network, b)
		mask(b, 0)
		if err != nil || string(b) != greeting {
			return protocol
		}
	}
	return networkFD
}

func open(fd int32) *os.File {
	if err := syscall.SetNonblock(int(fd), true); err != nil {
		panic(err)
	}
	return os.NewFile(uintptr(fd), "")
}

//go:wasmexport watm_ctrlpipe_v1
func setControl(fd int32) int32 {
	control = open(fd)
	return 0
}

//go:wasmexport watm_start_v1
func start() int32 {
	result := make(chan int32, 3)
	go func() { result <- forward(network, app) }()
	go func() { result <- forward(app, network) }()
	go func() {
		_, _ = control.Read(make([]byte, 1))
		result <- canceled
	}()
	return <-result
}

func forward(to, from *os.File) int32 {
	b := make([]byte, 16<<10)
	for offset := 0; ; {
		n, err := from.Read(b)
		if err != nil {
			return 0
		}
		offset = mask(b[:n], offset)
		if _, err := to.Write(b[:n]); err != nil {
			return protocol
		}
	}
}

// mask returns the offset into the key at which to go on.
func mask(b []byte, offset int) int {
	for i := 0; i < len(b) && key != nil; i++ {
		b[i] ^= key[offset]
		offset = (offset + 1) % len(key)
	}
	return offset
}
