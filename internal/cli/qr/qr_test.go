package qr

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// photograph returns what a dark terminal shows of a drawing.
func photograph(t *testing.T, drawing string, columns int) []byte {
	const size = 4
	lines := strings.Split(strings.TrimSuffix(drawing, "\n"), "\n")
	picture := image.NewGray(image.Rect(0, 0, size*columns, 2*size*len(lines)))
	for y := range picture.Rect.Dy() {
		line := []rune(lines[y/size/2])
		for x := range picture.Rect.Dx() {
			if c := line[x/size]; c == '█' || c == []rune("▀▄")[y/size%2] {
				picture.Set(x, y, color.White)
			}
		}
	}
	var b bytes.Buffer
	testenv.Check(t, png.Encode(&b, picture))
	return b.Bytes()
}

func TestAScannerReadsBothForms(t *testing.T) {
	zbarimg := testenv.Program(t, "zbarimg")
	for _, text := range []string{"[Interface]\nI1 = <r 2>\n", strings.Repeat("wgmux://v1/", 300)[:maxBytes]} {
		code := testenv.Must(New(text))
		for form, picture := range map[string][]byte{"PNG": testenv.Must(code.PNG()), "text": photograph(t, code.Text(false), code.Columns())} {
			path := filepath.Join(t.TempDir(), "code.png")
			testenv.Check(t, os.WriteFile(path, picture, 0o600))
			got, err := exec.Command(zbarimg, "--quiet", "--raw", "--nodbus", "-Sdisable", "-Sqrcode.enable", path).Output()
			if err != nil || string(got) != text+"\n" {
				t.Errorf("%s of %d bytes: got %.40q, %v", form, len(text), got, err)
			}
		}
	}
	if _, err := New(strings.Repeat("a", maxBytes+1)); err == nil {
		t.Error("took too much")
	}
}
