package qr

import (
	"fmt"
	"strings"

	goqr "github.com/piglig/go-qr"
)

const (
	maxBytes = 2953
	border   = 4 // light modules all round, as the standard asks
	scale    = 8 // pixels a module
)

// A Code is one QR code.
type Code struct{ code *goqr.QrCode }

// New makes the smallest code for text. A screen is not damaged as paper is, so
// it has the least error correction. No error quotes the text.
func New(text string) (Code, error) {
	if len(text) > maxBytes {
		return Code{}, fmt.Errorf("a QR code holds %d bytes, and this has %d", maxBytes, len(text))
	}
	code, err := goqr.EncodeBinary([]byte(text), goqr.Low)
	return Code{code}, err
}

// PNG returns a picture.
func (c Code) PNG() ([]byte, error) { return c.code.ToPNGBytes(goqr.NewQrCodeImgConfig(scale, border)) }

// Columns returns the width of [Code.Text].
func (c Code) Columns() int { return c.code.Size() + 2*border }

// Text draws two rows of modules a line, in light on dark. With colour, it sets
// those itself, and so suits any terminal.
func (c Code) Text(colour bool) string {
	blocks := map[[2]bool]string{{false, false}: "█", {false, true}: "▀", {true, false}: "▄", {true, true}: " "}
	var b strings.Builder
	for y := -border; y < c.code.Size()+border; y += 2 {
		if colour {
			b.WriteString("\x1b[40;97m")
		}
		for x := -border; x < c.code.Size()+border; x++ {
			b.WriteString(blocks[[2]bool{c.code.Module(x, y), c.code.Module(x, y+1)}])
		}
		if colour {
			b.WriteString("\x1b[0m")
		}
		b.WriteString("\n")
	}
	return b.String()
}
