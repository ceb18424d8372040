package sandbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/tetratelabs/wazero"
)

// maxCached is how many modules the cache keeps. One in Go takes about 10 MB.
const maxCached = 16

var cacheEntry = regexp.MustCompile(`^module-[0-9a-f]{32}$`)

// compileCached treats the cache as a help only: a damaged entry or a full
// disk costs time, and never the module.
func (p *Program) compileCached(code []byte, o Options) error {
	if o.CacheDir == "" {
		return p.compile(code)
	}
	sum := sha256.Sum256(code)
	entry := filepath.Join(o.CacheDir, fmt.Sprintf("module-%x", sum[:16]))
	cacheErr := openCache(o.CacheDir, entry)
	if cacheErr == nil {
		if p.cache, cacheErr = wazero.NewCompilationCacheWithDir(entry); cacheErr == nil {
			cacheErr = p.compile(code)
		}
		if cacheErr == nil {
			pruneCache(o.CacheDir)
			return nil
		}
		_ = os.RemoveAll(entry) // or else it fails again next time
	}
	p.cache = nil
	if err := p.compile(code); err != nil {
		return err
	}
	o.Logger.Warn("compiled a module without the cache", "dir", o.CacheDir, "error", cacheErr)
	return nil
}

// openCache makes an entry, and marks it as just used. The cache holds native
// code that no signature covers, so nobody else may be able to write there.
func openCache(dir, entry string) error {
	for _, path := range []string{dir, entry} {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return err
		}
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if !private(info) {
			return errors.New("other users can write to it")
		}
	}
	now := time.Now()
	return os.Chtimes(entry, now, now)
}

// pruneCache removes the entries that were used longest ago.
func pruneCache(dir string) {
	all, _ := os.ReadDir(dir)
	var entries []fs.FileInfo
	for _, e := range all {
		if info, err := e.Info(); err == nil && cacheEntry.MatchString(e.Name()) {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range entries[min(len(entries), maxCached):] {
		_ = os.RemoveAll(filepath.Join(dir, old.Name())) // the next compilation tries again
	}
}
