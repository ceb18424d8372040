package server

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/offers"
	"github.com/wgmux/wgmux/transport"
)

// signAddresses returns what clients are to be told of the link's URLs, or nil.
// It leaves out any that no link could have, since those name the relay's files.
func (l *loaded) signAddresses(last *offers.Addresses) (*offers.Addresses, error) {
	var via []string
	for _, line := range l.Via {
		if url, err := asInLink(line); err == nil {
			via = append(via, url)
		}
	}
	if l.addressKey == (transport.Secret{}) || len(via) == 0 {
		return nil, nil
	}
	list, err := offers.SignAddresses(l.addressKey, via, last, time.Now())
	if err != nil {
		return nil, usage.Errorf("too many Via lines, or too long a one: %w", err)
	}
	return list, nil
}

func asInLink(url string) (string, error) {
	inlined, err := config.InlineHellos([]string{url})
	if err != nil {
		return "", err
	}
	return inlined[0], link.CheckURL(inlined[0])
}

// unannounced says which of the URLs that a reload has added will reach no client.
func (l *loaded) unannounced(before []string) (faults []error) {
	if len(l.Via) == 0 && len(before) > 0 {
		return []error{errors.New(`[Link] has a mistake or no Via line, so clients keep the addresses that they have; "wgmux link" says more`)}
	}
	for i, url := range l.Via {
		if slices.Contains(before, url) {
			continue
		}
		if l.addressKey == (transport.Secret{}) {
			return []error{fmt.Errorf("without an AddressKey, only a new link tells clients of Via line %d", i+1)}
		}
		url, err := asInLink(url)
		if err == nil {
			err = offers.CheckAddress(l.env, url)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("clients will not learn of Via line %d: %w", i+1, err))
		}
	}
	return faults
}
