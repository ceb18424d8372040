package offers

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"github.com/wgmux/wgmux/internal/host/files"
	"github.com/wgmux/wgmux/transport"
)

const (
	storeFolder  = "offers"
	recordSuffix = ".offer"
	moduleSuffix = ".wasm"
)

// A store is the folder for one server's offers. Each thing has a file of its
// own, so damage to one costs no other. The zero store keeps nothing.
type store string

func storeFor(stateDir string, server transport.Key) store {
	if stateDir == "" {
		return ""
	}
	return store(filepath.Join(stateDir, storeFolder, fmt.Sprintf("%x", server[:8])))
}

// A record is the file of one offer.
type record struct {
	Version int `json:"version"`
	Rank    int `json:"rank"` // its place in the catalogue
	offer
}

// recordFile hashes the name, which a relay has chosen.
func recordFile(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x%s", sum[:16], recordSuffix)
}

func moduleFile(d digest) string { return d.String() + moduleSuffix }

func (s store) path(file string) string { return filepath.Join(string(s), file) }

// contents is what could be read of a store.
type contents struct {
	files   []string
	records []record // by rank
	history history
	damaged []error
}

func (s store) read() (c contents) {
	if s == "" {
		return c
	}
	entries, err := os.ReadDir(string(s))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.damaged = append(c.damaged, err)
	}
	for _, entry := range entries {
		file := entry.Name()
		c.files = append(c.files, file)
		if v, ok := parseVersion(file); ok {
			c.history.add(v)
		} else if strings.HasSuffix(file, recordSuffix) {
			if r, err := s.record(file); err != nil {
				c.damaged = append(c.damaged, err)
			} else {
				c.records = append(c.records, r)
			}
		}
	}
	sort.SliceStable(c.records, func(i, j int) bool { return c.records[i].Rank < c.records[j].Rank })
	return c
}

func (s store) record(file string) (r record, err error) {
	data, err := readFile(s.path(file), maxCatalogue)
	if err != nil {
		return r, err
	}
	if err = decode(data, &r); err == nil && (r.check() != nil || recordFile(r.Name) != file) {
		err = errors.New("it is malformed")
	}
	if err != nil {
		return record{}, fmt.Errorf("%s: %w", s.path(file), err)
	}
	return r, nil
}

func (s store) module(d digest) ([]byte, error) {
	if s == "" {
		return nil, fs.ErrNotExist
	}
	code, err := readFile(s.path(moduleFile(d)), maxModule)
	if err == nil && sha256.Sum256(code) != d {
		return nil, errors.New("its stored module is damaged")
	}
	return code, err
}

// save writes the record last. Until then the offer's former record holds, and
// so does the module that that names. Code may be nil if it is stored already.
func (s store) save(o offer, rank int, v version, code []byte) error {
	if s == "" {
		return nil
	}
	if err := makePrivate(string(s)); err != nil {
		return err
	}
	if o.hasModule() {
		if err := writeFile(s.path(v.file()), nil); err != nil {
			return err
		}
	}
	if code != nil {
		if err := writeFile(s.path(moduleFile(o.Module)), code); err != nil {
			return err
		}
	}
	data, _ := json.Marshal(record{formatVersion, rank, o}) // these types cannot fail
	return writeFile(s.path(recordFile(o.Name)), data)
}

// sweep removes the offers that keep refuses, and whatever nothing needs: their
// modules, damaged records, superseded versions and a crash's leavings.
func (s store) sweep(keep func(offer) bool) (err error) {
	c := s.read()
	needed := map[string]bool{}
	for _, r := range c.records {
		if keep(r.offer) {
			needed[recordFile(r.Name)] = true
			needed[moduleFile(r.Module)] = true
		}
	}
	for _, v := range c.history {
		needed[v.file()] = true
	}
	for _, file := range c.files {
		ours := versionFile.MatchString(file) || slices.Contains([]string{recordSuffix, moduleSuffix, files.TempSuffix}, filepath.Ext(file))
		if ours && !needed[file] {
			err = errors.Join(err, os.RemoveAll(s.path(file)))
		}
	}
	return err
}
