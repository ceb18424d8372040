//go:build !small

package hello

import (
	"os"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// Links and lists of addresses have such a capture, so never edit it.
func TestStoredCapture(t *testing.T) {
	c, err := loadCapture(strings.TrimSpace(string(testenv.Must(os.ReadFile("testdata/v2/chrome.inline")))))
	testenv.Check(t, err)
	if suites := len(testenv.Must(c.spec()).CipherSuites); c.browser != web.Chrome || suites != 16 {
		t.Errorf("it is of %v, with %d suites", c.browser, suites)
	}
}
