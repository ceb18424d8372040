package offers

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/transport"
)

// A Publication is what a relay publishes. Without offers and addresses it is empty.
type Publication struct {
	Catalogue []byte
	Modules   [][]byte
	Names     []string
}

// Gather reads the modules of a relay's offers, and checks each offer as a
// client will, and against the URLs that the relay listens on. The addresses may be nil.
func Gather(env *config.Env, urls, listens []string, addresses *Addresses) (Publication, error) {
	var p Publication
	if len(urls) == 0 && addresses == nil {
		return p, nil
	}
	if len(urls) > 0 && env.Secret == (transport.Secret{}) {
		return p, errors.New("offers travel under the secret; give --secret-file")
	}
	c := catalogue{Version: formatVersion, Addresses: addresses}
	builds := map[string]digest{} // by the module's name
	for i, raw := range urls {
		source, err := config.ParseOwnOffer(raw, listens)
		if err != nil {
			return Publication{}, fmt.Errorf("offer %d: %w", i+1, err)
		}
		o := offer{Name: source.Name, URL: source.URL}
		var code []byte
		if source.ModuleFile != "" {
			var v version
			if code, v, err = o.attach(source.ModuleFile, env.Modules.Trust); err != nil {
				return Publication{}, fmt.Errorf("%s: %w", o.Name, err)
			}
			if other, ok := builds[v.name]; ok && other != o.Module {
				return Publication{}, fmt.Errorf("%s: another offer has another module named %s, and clients keep only the newer; sign one under a new --name", o.Name, v.name)
			}
			builds[v.name] = o.Module
			p.Modules = append(p.Modules, code)
		}
		if err := o.try(env, code); err != nil {
			return Publication{}, fmt.Errorf("%s: %w", o.Name, err)
		}
		c.Offers = append(c.Offers, o)
		p.Names = append(p.Names, o.Name)
	}
	p.Catalogue, _ = json.Marshal(c) // these types cannot fail
	if _, err := parseCatalogue(p.Catalogue); err != nil {
		return Publication{}, err
	}
	return p, nil
}

// try builds the client's end, so that the operator hears of a bad setting.
func (o offer) try(env *config.Env, code []byte) error {
	u, err := config.ParseOffer(o.URL)
	if err != nil {
		return err
	}
	client := env.Fresh()
	client.ClientKeys = append(slices.Clone(env.ClientKeys), transport.Key{1}) // any will do
	_, release, err := u.Candidate(client, "192.0.2.1", code, []byte(o.Signature))
	if err == nil {
		release()
	}
	return err
}
