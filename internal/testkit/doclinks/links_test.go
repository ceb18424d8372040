// Package doclinks_test checks that references to the project's Markdown files lead somewhere.
package doclinks_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fence       = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^):]+)\)`) // with a colon, it is not relative
	heading     = regexp.MustCompile(`(?m)^#+ +(.+)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	mention     = regexp.MustCompile(`\bdocs/[a-z-]+\.md\b`)
)

// anchors names a page's headings as GitHub does.
func anchors(page string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		seen[name]++
		if seen[name] > 1 {
			name = fmt.Sprint(name, "-", seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}

func resolves(tree fs.FS, from, target string) bool {
	file, anchor, _ := strings.Cut(target, "#")
	if file != "" {
		from = path.Join(path.Dir(from), file)
	}
	if anchor == "" {
		_, err := fs.Stat(tree, from)
		return err == nil
	}
	page, err := fs.ReadFile(tree, from)
	return err == nil && slices.Contains(anchors(string(page)), anchor)
}

// broken lists the dead links in Markdown files, and the missing pages that Go files name.
func broken(t *testing.T, tree fs.FS) (dead []string) {
	t.Helper()
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		kind := path.Ext(name)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || name == "vendor"):
			return fs.SkipDir
		case entry.IsDir() || (kind != ".md" && kind != ".go"):
			return nil
		}
		text, err := fs.ReadFile(tree, name)
		check := func(from, target string) {
			if !resolves(tree, from, target) {
				dead = append(dead, name+": "+target)
			}
		}
		if kind == ".go" {
			for _, page := range mention.FindAll(text, -1) {
				check(".", string(page))
			}
			return err
		}
		for _, match := range link.FindAllSubmatch(codeSpan.ReplaceAll(fence.ReplaceAll(text, nil), nil), -1) {
			check(name, string(match[1]))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return dead
}

func TestEveryLinkResolves(t *testing.T) {
	for _, dead := range broken(t, os.DirFS("../../..")) {
		t.Errorf("%s leads nowhere", dead)
	}
}

func TestDeadLinksAreFound(t *testing.T) {
	got := broken(t, fstest.MapFS{
		"a.md": {Data: []byte("# A\n[1](#a) [2](sub/b.md#its---json-1) [3](sub) [4](https://example.com) `f[0](x)`\n" +
			"[5](#b) ![6](gone.svg) [`7`](sub/b.md#comment)")},
		"sub/b.md": {Data: []byte("# It's --json\n## It's --json\n```sh\n# comment\n[1](code)\n```\n[2](../a.md) [3](a.md)")},
		"sub/c.go": {Data: []byte("// See docs/" + "gone.md.")},
	})
	want := []string{"a.md: #b", "a.md: gone.svg", "a.md: sub/b.md#comment", "sub/b.md: a.md", "sub/c.go: docs/" + "gone.md"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
