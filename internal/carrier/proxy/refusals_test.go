package proxy

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/transport/tcp"
)

func TestAWrongPasswordIsNotSentAgainAtOnce(t *testing.T) {
	address, _ := scripted(t, "HTTP/1.1 407 No\r\n\r\n")
	c := through("http://me:hush@"+address, tcp.Candidate("relay.test:443"))
	for _, want := range []string{"407", "or password; waiting 1m0s"} {
		if _, err := c.Connect(t.Context(), nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTriesOfAWrongPassword(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r refusals
		var minutes []int
		for minute := range 150 {
			if r.check() == nil {
				minutes = append(minutes, minute)
				r.note(errWrongPassword)
				r.note(errWrongPassword) // of another candidate, which had begun
			}
			time.Sleep(time.Minute)
		}
		if got := fmt.Sprint(minutes); got != "[0 1 5 21 81 141]" {
			t.Errorf("tried at %s", got)
		}
	})
}
