//go:build !small

package offers

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

func TestStoredOffersSetNoCandidateBack(t *testing.T) {
	env := testEnv(newSigner())
	dir := t.TempDir()
	testenv.Check(t, storeFor(dir, env.ServerKey).save(offer{Name: "stored", URL: "lwo2://:9"}, 0, version{}, nil))
	synctest.Test(t, func(t *testing.T) {
		o := Options{StateDir: dir}
		dialled := make(chan time.Time, 99)
		for i := range 6 {
			o.Via = append(o.Via, fmt.Sprint("lwo2://127.0.0.1:", i+1))
		}
		o.Own = testenv.Must(env.Candidates(o.Via))
		for i := range o.Own {
			o.Own[i].Dial = func(ctx context.Context, _ transport.Dialer) (transport.ObfuscatedTransport, error) {
				dialled <- time.Now()
				<-ctx.Done()
				return nil, ctx.Err()
			}
		}
		c := testenv.Must(NewClient(env, o))
		defer c.Close()
		mux := testenv.Must(multiplexer.New(o.Own, multiplexer.Options{ClientKey: env.ClientKeys[0]}))
		defer mux.Close()
		c.Attach(mux)
		initiation := make([]byte, wire.InitiationSize)
		start := time.Now()
		initiation[0] = 1
		testenv.Check(t, mux.Send([][]byte{initiation}))
		time.Sleep(700 * time.Millisecond) // as if compiling
		c.Start()
		for i := range o.Own {
			if at := (<-dialled).Sub(start); at > time.Duration(i)*225*time.Millisecond {
				t.Errorf("candidate %d was dialled after %v", i, at)
			}
		}
		time.Sleep(50 * time.Millisecond)
		if got := mux.Status().Candidates; len(got) != 7 {
			t.Errorf("the offer has not joined: %v", got)
		}
	})
}
