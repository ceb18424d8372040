// Package wgdevice reads and changes live WireGuard interfaces, within a time
// limit. Package wgctrl has none, and waits for ever on a wireguard-go that is
// stopped or stuck.
package wgdevice

import (
	"errors"
	"sync"
	"time"

	"golang.zx2c4.com/wireguard/wgctrl"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"
)

// patience is enough for tens of thousands of peers. Tests shorten it.
var patience = 10 * time.Second

// ErrSilent says that the time is up.
var ErrSilent = errors.New("the program that serves it does not answer")

// Read returns an error that is [fs.ErrNotExist] if name is no WireGuard interface.
func Read(name string) (*wgtypes.Device, error) {
	return call(name, func(c *wgctrl.Client) (*wgtypes.Device, error) { return c.Device(name) })
}

// Configure may still take effect after it has returned [ErrSilent].
func Configure(name string, config wgtypes.Config) error {
	_, err := call(name, func(c *wgctrl.Client) (*wgtypes.Device, error) { return nil, c.ConfigureDevice(name, config) })
	return err
}

// A call cannot be interrupted, only abandoned. So each interface gets one at a
// time, or whoever polls a stuck one would pile up goroutines and sockets.
var turns sync.Map // name → chan struct{}

func call(name string, f func(*wgctrl.Client) (*wgtypes.Device, error)) (*wgtypes.Device, error) {
	deadline := time.After(patience)
	stored, _ := turns.LoadOrStore(name, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
	case <-deadline:
		return nil, ErrSilent
	}
	client, err := wgctrl.New() // in the caller's network namespace
	if err != nil {
		<-turn
		return nil, err
	}
	var device *wgtypes.Device
	done := make(chan error, 1)
	go func() {
		var err error
		device, err = f(client)
		client.Close()
		<-turn
		done <- err
	}()
	select {
	case err := <-done:
		return device, err
	case <-deadline:
		return nil, ErrSilent
	}
}
