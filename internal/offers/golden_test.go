//go:build !small

package offers

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
)

// Released relays send this catalogue, and clients have such a state folder, so
// never edit testdata/v1.
func TestOffersOfTheFirstRelease(t *testing.T) {
	offers := testenv.Must(parseCatalogue(testenv.Must(os.ReadFile("testdata/v1/catalogue.json")))).Offers
	if len(offers) != 2 || offers[0] != (offer{Name: "spare", URL: "veil://:4001"}) || offers[1].URL != "wasm://:4002?rate=5" {
		t.Fatalf("the catalogue has %+v", offers)
	}

	dir := t.TempDir()
	testenv.Check(t, os.CopyFS(dir, os.DirFS("testdata/v1/state")))
	empty := []byte("\x00asm\x01\x00\x00\x00")
	testenv.Check(t, os.WriteFile(fmt.Sprintf("%s/offers/0100000000000000/%x.wasm", dir, sha256.Sum256(empty)), empty, 0o600))
	s := storeFor(dir, transport.Key{1})
	stored := s.read()
	if want := []record{{1, 0, offers[0]}, {1, 1, offers[1]}}; !slices.Equal(stored.records, want) || stored.damaged != nil {
		t.Errorf("the store has %+v", stored)
	}

	trust := []config.TrustKey{testenv.Must(config.ParseTrustKey("testdata/v1/signer.pub"))}
	v := testenv.Must(offers[1].verify(testenv.Must(s.module(offers[1].Module)), trust))
	if v.name != "shaper" || v.number != 3 || !slices.Equal(stored.history, history{v}) {
		t.Errorf("the signature says %+v, and the store has seen %+v", v, stored.history)
	}
}
