package link

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/wgmux/wgmux/internal/host/files"
	"github.com/wgmux/wgmux/internal/wg/ini"
)

// maxFileSize leaves room for UTF-32, line breaks and comments.
const maxFileSize = 16 * maxLength

var comment = regexp.MustCompile(`#.*`)

// ReadFile reads a file that holds one link, and perhaps # comments.
func ReadFile(path string) (Link, error) {
	data, err := files.Read(path, maxFileSize)
	if err != nil {
		return Link{}, err
	}
	text, _, err := ini.Decode(data)
	if err != nil {
		return Link{}, fmt.Errorf("%s: %w", path, err)
	}
	l, err := Parse(comment.ReplaceAllString(text, ""))
	if err != nil {
		return Link{}, fmt.Errorf("%s: %w", path, err)
	}
	return l, nil
}

// WriteFile stores the text of a link for its owner alone, whole or not at all.
func WriteFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return files.Write(path, []byte(ini.Squeeze(text)+"\n"))
}
