package pipe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"time"

	"golang.org/x/sys/windows"
	"golang.zx2c4.com/wireguard/ipc/namedpipe"
)

const bufferSize = 4 << 10

func thisUser() (*windows.SID, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	return user.User.Sid, nil
}

// Name returns the pipe for a path, which is empty for the default.
func Name(path string) string {
	user, err := thisUser()
	if err != nil {
		return nameFor("", path) // Listen and Dial report it
	}
	return nameFor(user.String(), path)
}

// Listen makes a pipe that only this user can open, and only from this machine.
// It never joins one that exists.
func Listen(name string) (net.Listener, error) {
	if err := checkFree(name); err != nil {
		return nil, err
	}
	user, err := thisUser()
	if err != nil {
		return nil, err
	}
	// The owner is named, or an elevated process would give it to the administrators.
	access, err := windows.SecurityDescriptorFromString(fmt.Sprintf("O:%[1]sD:P(A;;GA;;;%[1]s)", user))
	if err != nil {
		return nil, err
	}
	config := namedpipe.ListenConfig{SecurityDescriptor: access, InputBufferSize: bufferSize, OutputBufferSize: bufferSize}
	l, err := config.Listen(name)
	if err != nil {
		return nil, err
	}
	return listener{l}, nil
}

type listener struct{ net.Listener }

// Close asks until it is heard. Package namedpipe loses the request, and
// then waits for ever, if a client hangs up at the same moment.
func (l listener) Close() error {
	for {
		closed := make(chan error, 1)
		go func() { closed <- l.Listener.Close() }()
		select {
		case err := <-closed:
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// checkFree improves on "access is denied", which Listen gets whoever has the name.
func checkFree(name string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	switch other, err := Dial(ctx, name); {
	case err == nil:
		other.Close()
		return fmt.Errorf("another process answers at %s", name)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s belongs to another user", name)
	}
	return nil
}

// Dial fails with [fs.ErrPermission] if another user has made the pipe, even one
// that is open to all. That user is sent nothing, and cannot act as this one.
func Dial(ctx context.Context, name string) (net.Conn, error) {
	user, err := thisUser()
	if err != nil {
		return nil, err
	}
	return (&namedpipe.DialConfig{ExpectedOwner: user}).DialContext(ctx, name)
}
