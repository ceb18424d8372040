package offers

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// An Item is an offer in a store, or a module's version that outlasts its
// offers. It holds no secret, and its signature has not been checked.
type Item struct {
	Offer   string // empty for a version alone
	Module  string // empty for a built-in transport
	Version uint64
	Signer  string
	Damaged bool // the module's file is missing or altered
}

// List returns what is stored under stateDir, and an error for each file that
// cannot be read.
func List(stateDir string) (items []Item, err error) {
	stores, err := storesIn(stateDir)
	for _, s := range stores {
		c := s.read()
		err = errors.Join(err, errors.Join(c.damaged...))
		unused := slices.Clone(c.history)
		for _, r := range c.records {
			item := Item{Offer: r.Name}
			if r.hasModule() {
				v := r.claim()
				_, bad := s.module(r.Module)
				item = Item{r.Name, v.name, v.number, v.signer, bad != nil}
				unused = slices.DeleteFunc(unused, func(other version) bool { return other == v })
			}
			items = append(items, item)
		}
		for _, v := range unused {
			items = append(items, Item{Module: v.name, Version: v.number, Signer: v.signer})
		}
	}
	return items, err
}

// Remove deletes the offers that have this name, or a module of this name, and
// reports whether there was anything to delete. Forget also deletes the
// module's version, so that an older one is accepted again.
func Remove(stateDir, name string, forget bool) (found bool, err error) {
	stores, err := storesIn(stateDir)
	for _, s := range stores {
		c := s.read()
		modules := []string{name}
		err = errors.Join(err, s.sweep(func(o offer) bool {
			module := o.claim().name
			if o.Name != name && (module == "" || module != name) {
				return true
			}
			found = true
			modules = append(modules, module)
			return false
		}))
		for _, v := range c.history {
			if forget && slices.Contains(modules, v.name) {
				found = true
				err = errors.Join(err, os.Remove(s.path(v.file())))
			}
		}
	}
	return found, err
}

func storesIn(stateDir string) (stores []store, err error) {
	if _, err := os.Stat(stateDir); err != nil {
		return nil, err
	}
	dir := filepath.Join(stateDir, storeFolder)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		stores = append(stores, store(filepath.Join(dir, entry.Name())))
	}
	return stores, err
}
