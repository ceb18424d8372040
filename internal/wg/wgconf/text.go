package wgconf

import (
	"path/filepath"

	"github.com/wgmux/wgmux/internal/wg/ini"
)

// Parse is [Open] for a file's contents.
func Parse(path string, data []byte) (*File, error) {
	source, err := ini.Parse(path, data)
	if err != nil {
		return nil, err
	}
	c, err := parse(path, source)
	if err != nil {
		return nil, err
	}
	return &File{c, source}, nil
}

// NewPath returns where a config that does not exist yet belongs.
func NewPath(nameOrPath string) (string, error) {
	if err := checkName(nameOrPath); err != nil {
		return "", err
	}
	if IsName(nameOrPath) {
		return filepath.Join(systemDir, nameOrPath+".conf"), nil
	}
	return filepath.Abs(nameOrPath)
}

// Source returns what [Load] finds this config by, from any folder: its name,
// unless it is a file outside /etc/wireguard.
func (c *Config) Source() (string, error) {
	if c.HasBareName() {
		return c.Name, nil
	}
	return filepath.Abs(c.Path)
}

// HasBareName reports whether this is an interface, or its file in /etc/wireguard.
func (c *Config) HasBareName() bool {
	return c.Path == "" || c.Path == filepath.Join(systemDir, c.Name+".conf")
}

// AllDNS returns the servers and the search domains.
func (f *File) AllDNS() (all []string) {
	for _, e := range f.source.Entries("Interface") {
		if spelling(e.Key, interfaceKeys) == "DNS" {
			all = append(all, items(e.Value)...)
		}
	}
	return all
}
