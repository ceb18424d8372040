package pipe

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
	"golang.zx2c4.com/wireguard/ipc/namedpipe"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func acceptAll(t *testing.T, listener net.Listener) {
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
		}
	}()
}

func TestOnlyItsUserHasAccess(t *testing.T) {
	name := Name(rand.Text())
	acceptAll(t, testenv.Must(Listen(name)))
	conn := testenv.Must(Dial(t.Context(), name))
	defer conn.Close()
	handle := conn.(interface{ Handle() windows.Handle }).Handle()
	access := testenv.Must(windows.GetSecurityInfo(handle, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)).String()
	if strings.Count(access, "(") != 1 || !strings.HasSuffix(access, ";"+testenv.Must(thisUser()).String()+")") {
		t.Errorf("the access list is %s", access)
	}
}

func TestCloseEndsBesideAClientThatHangsUp(t *testing.T) {
	for range 300 {
		name := Name(rand.Text())
		l := testenv.Must(Listen(name))
		acceptAll(t, l)
		testenv.Must(Dial(t.Context(), name)).Close()
		testenv.Check(t, l.Close())
	}
}

func TestAnotherOwnersPipeIsRefused(t *testing.T) {
	name := Name(rand.Text())
	// The administrators stand in for another user, so this takes being one.
	access := testenv.Must(windows.SecurityDescriptorFromString("O:BAD:(A;;GA;;;WD)"))
	theirs, err := (&namedpipe.ListenConfig{SecurityDescriptor: access}).Listen(name)
	if errors.Is(err, windows.ERROR_INVALID_OWNER) {
		testenv.Skip(t, "needs an administrator")
	}
	testenv.Check(t, err)
	acceptAll(t, listener{theirs})
	if _, err := Dial(t.Context(), name); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("Dial: %v", err)
	}
	if _, err := Listen(name); err == nil || !strings.Contains(err.Error(), "another user") {
		t.Errorf("Listen: %v", err)
	}
}
