package files

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

// PrivacyAdvice says how to shut other users out of a file.
const PrivacyAdvice = "move it into your user folder, or remove the others under Properties, Security"

var everybody = []windows.WELL_KNOWN_SID_TYPE{
	windows.WinWorldSid, windows.WinAuthenticatedUserSid, windows.WinBuiltinUsersSid, windows.WinInteractiveSid,
}

// OpenToAll reports whether a file's access list lets a group of all users read
// it, as that of most folders outside the user's own does.
func OpenToAll(path string) bool {
	list, _, err := accessList(path)
	if err != nil || list == nil {
		return err == nil // without a list, anyone may
	}
	for i := range uint32(list.AceCount) {
		var entry *windows.ACCESS_ALLOWED_ACE
		if windows.GetAce(list, i, &entry) != nil || entry.Header.AceType != windows.ACCESS_ALLOWED_ACE_TYPE {
			continue
		}
		who := (*windows.SID)(unsafe.Pointer(&entry.SidStart))
		if entry.Mask&windows.FILE_READ_DATA != 0 && slices.ContainsFunc(everybody, who.IsWellKnown) {
			return true
		}
	}
	return false
}

// accessList also tells whether the list shuts out what the folder's would add.
func accessList(path string) (list *windows.ACL, protected bool, err error) {
	security, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return nil, false, err
	}
	control, _, err := security.Control()
	if err != nil || control&windows.SE_DACL_PRESENT == 0 {
		return nil, false, err
	}
	list, _, err = security.DACL()
	return list, control&windows.SE_DACL_PROTECTED != 0, err
}

// System returns the place of a folder that only the administrator may write.
// Any user could make C:\etc, and leave a config there for another to run.
func System(unixPath string) string {
	return filepath.Join(cmp.Or(os.Getenv("ProgramFiles"), `C:\Program Files`), "wgmux", unixPath)
}

// createPrivate is for the user, the system and the administrators, as a user's
// own folder is. A mode would mean nothing.
func createPrivate(path string) (*os.File, error) {
	handle, err := createWithAccessList(path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

func createWithAccessList(path string) (windows.Handle, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return 0, err
	}
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return 0, err
	}
	security, err := windows.SecurityDescriptorFromString(fmt.Sprintf("D:P(A;;FA;;;%s)(A;;FA;;;SY)(A;;FA;;;BA)", user.User.Sid))
	if err != nil {
		return 0, err
	}
	attributes := windows.SecurityAttributes{SecurityDescriptor: security}
	attributes.Length = uint32(unsafe.Sizeof(attributes))
	const sharing = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE
	return windows.CreateFile(name, windows.GENERIC_WRITE, sharing, &attributes, windows.CREATE_NEW, windows.FILE_ATTRIBUTE_NORMAL, 0)
}
