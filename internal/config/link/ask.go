package link

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wgmux/wgmux/internal/host/console"
)

// ErrNoAnswer says that the input ended before a link began.
var ErrNoAnswer = errors.New("no link was given")

// Ask reads a link from in, which a terminal does not echo, and also returns its
// text. A link that mail has wrapped may take several lines.
func Ask(ctx context.Context, in *os.File, prompts io.Writer) (l Link, text string, err error) {
	// PowerShell's > writes UTF-16, with a byte order mark.
	lines := bufio.NewReader(transform.NewReader(io.LimitReader(in, maxFileSize), unicode.BOMOverride(transform.Nop)))
	readLine := func() (string, error) { return lines.ReadString('\n') }
	fd := int(in.Fd())
	if state, err := term.GetState(fd); err == nil {
		defer func() { _ = term.Restore(fd, state) }() // an interrupted read leaves the echo off
		prompt := `Paste the invite, or the link from "wgmux init" (it is not shown): `
		readLine = func() (string, error) {
			fmt.Fprint(prompts, prompt)
			prompt = "That is not a whole link. Paste the rest, or press Enter to give up: "
			defer fmt.Fprintln(prompts)
			line, err := console.ReadHidden(fd)
			return string(line), err
		}
	}
	type answer struct {
		link Link
		text string
		err  error
	}
	done := make(chan answer, 1)
	go func() {
		a := answer{err: ErrNoAnswer}
		for more := true; more; {
			line, end := readLine()
			if strings.TrimSpace(line) == "" && (a.text != "" || end != nil) {
				break
			}
			a.text += strings.TrimSpace(line)
			if a.text != "" {
				a.link, a.err = Parse(a.text)
				more = end == nil && errors.Is(a.err, errDamaged)
			}
		}
		done <- a
	}()
	select {
	case a := <-done:
		return a.link, a.text, a.err
	case <-ctx.Done():
		return Link{}, "", ErrNoAnswer
	}
}
