// Package sdnotify tells systemd how a service is doing, as sd_notify(3)
// describes. Without $NOTIFY_SOCKET it does nothing.
//
// No function reports a failure: a service can do nothing about one, and
// systemd itself says when it has waited in vain.
package sdnotify

import (
	"fmt"
	"net"
	"os"
	"strings"
	"time"
)

// Ready says that a start or a reload is over, even a reload that has failed.
// The status is as for [Status].
func Ready(status string) { send("READY=1\n" + statusLine(status)) }

// Reloading says that a reload has begun. [Ready] must follow.
func Reloading() {
	// By the time, systemd knows that this answers its own signal.
	send(fmt.Sprintf("RELOADING=1\nMONOTONIC_USEC=%d\n", monotonic().Microseconds()))
}

// Stopping says that the service is on its way out.
func Stopping() { send("STOPPING=1\n") }

// Status sets the line that "systemctl status" shows. Every user can read it.
func Status(status string) { send(statusLine(status)) }

// statusLine keeps the text to one line, since another would be a command, and
// well within the 4 KiB above which systemd drops the whole message.
func statusLine(status string) string {
	return fmt.Sprintf("STATUS=%.500s\n", strings.Map(func(r rune) rune {
		if r < ' ' {
			return ' '
		}
		return r
	}, status))
}

func send(message string) {
	path := os.Getenv("NOTIFY_SOCKET")
	if !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "@") { // package net knows @ as abstract
		return
	}
	conn, err := net.Dial("unixgram", path)
	if err != nil {
		return
	}
	defer conn.Close()
	_ = conn.SetWriteDeadline(time.Now().Add(5 * time.Second)) // a full queue must not hang the service
	_, _ = conn.Write([]byte(message))
}
