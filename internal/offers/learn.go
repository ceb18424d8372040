package offers

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/transport"
)

const addressFile = "addresses.json"

// TakesAddresses reports whether the client follows the relay's own addresses.
func (c *Client) TakesAddresses() bool {
	return c.options.AddressKey != transport.Key{} && c.env.Secret != transport.Secret{}
}

// learn takes a catalogue's list, which may be nil. Only a newer list from the
// relay changes anything, so nobody else can add, withdraw or bring back an address.
func (c *Client) learn(list *Addresses) {
	if list == nil || !c.TakesAddresses() {
		return
	}
	err := list.verify(c.options.AddressKey)
	switch {
	case err != nil:
		c.log.Warn("ignoring a list of the relay's addresses", "reason", err)
	case c.addresses == nil || list.Serial > c.addresses.Serial:
		c.useAddresses(list)
		c.addressesUnsaved = true
	case !slices.Equal(list.Via, c.addresses.Via):
		c.log.Warn("ignoring a list of the relay's addresses", "reason", "this client has had a newer one; is the relay's clock right?")
	}
}

// useAddresses makes candidates of the URLs that the user's link lacks.
func (c *Client) useAddresses(list *Addresses) {
	var before []string
	if c.addresses != nil {
		before = c.addresses.Via
	}
	var next []*accepted
	for i, url := range list.Via {
		url = config.SuggestHello(config.CutHello(url)) // as a link would have it
		_, _, lacking := config.Usable([]string{url})
		if lacking != nil || hasURL(c.options.Via, url) || hasURL(list.Via[:i], url) {
			continue
		}
		if known := slices.IndexFunc(c.learnt, func(a *accepted) bool { return a.URL == url }); known >= 0 {
			next = append(next, c.learnt[known])
			continue
		}
		candidate, err := pushedCandidate(&c.env, url)
		if err == nil {
			c.log.Info("the relay has a new address", "candidate", candidate.Name, "address", candidate.Address)
			next = append(next, &accepted{offer: offer{URL: url}, candidate: candidate})
		} else if !slices.Contains(before, list.Via[i]) {
			c.log.Warn("refused one of the relay's addresses", "reason", printable(err.Error()))
		}
	}
	c.addresses = list
	c.change(func() { c.learnt = next })
}

// loadAddresses checks the stored list as if it were new.
func (c *Client) loadAddresses() {
	if c.store == "" || !c.TakesAddresses() {
		return
	}
	var list Addresses
	data, err := readFile(c.store.path(addressFile), maxCatalogue)
	if err == nil && json.Unmarshal(data, &list) != nil {
		err = errors.New("it is malformed") // the decoder would quote it
	}
	if err == nil {
		err = list.verify(c.options.AddressKey)
	}
	if err == nil {
		c.useAddresses(&list)
	} else if !errors.Is(err, fs.ErrNotExist) {
		c.log.Warn("skipping the stored addresses of the relay", "file", c.store.path(addressFile), "error", err)
	}
}

func (c *Client) saveAddresses() error {
	if !c.addressesUnsaved {
		return nil
	}
	if c.store == "" {
		if len(c.learnt) > 0 {
			c.log.Warn("the relay's new addresses will not outlast this process; give --state-dir")
		}
		c.addressesUnsaved = false
		return nil
	}
	data, _ := json.Marshal(c.addresses) // this type cannot fail
	err := makePrivate(string(c.store))
	if err == nil {
		err = writeFile(c.store.path(addressFile), data)
	}
	if err != nil {
		return fmt.Errorf("the relay's addresses are in use, but not stored: %w", err)
	}
	c.addressesUnsaved = false
	return nil
}
