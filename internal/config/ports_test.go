package config

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
)

func TestRangesInURLs(t *testing.T) {
	env := &Env{Secret: transport.Secret{1}}
	for url, want := range map[string]string{
		"veil://a-b.test:10-20":      "veil://a-b.test:10-20 a-b.test:10 20",
		"veil://[::1]:65534-65535#n": "n [::1]:65534 65535",
		"veil://a.test:10-10":        "the lower first",
		"wss://a-b.test/c:1-2":       "wss://a-b.test:443 a-b.test:443 0",
		"veil://a.test:20-10":        "the lower first",
		"veil://a.test:10-":          "FIRST-LAST",
		"veil://a.test:10-65536":     "neither above",
		"veil://a.test:1-2-3":        "FIRST-LAST",
		"veil://a.test:0-9":          "from 1 to 65535",
		"veil://a.test:-9":           "from 1 to 65535",
	} {
		all, err := env.Candidates([]string{url})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(all[0].Name, " ", all[0].Address, " ", all[0].LastPort)
		}
		if !strings.HasSuffix(got, want) && (err == nil || !strings.Contains(got, want)) {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
}

func TestAListenerHasEveryPortOfItsRange(t *testing.T) {
	env := &Env{Secret: transport.Secret{1}, Logger: slog.New(slog.DiscardHandler)}
	if _, err := env.Listen("veil://127.0.0.1:20000-20256"); !strings.Contains(fmt.Sprint(err), "at most 256") {
		t.Errorf("257 ports: %v", err)
	}
	for _, scheme := range []string{"veil", "http"} {
		listen := func(first, last int) (Listener, error) {
			return env.Listen(fmt.Sprintf("%s://127.0.0.1:%d-%d", scheme, first, last))
		}
		first := 0
		var l Listener
		for try := 0; l.Listener == nil && try < 20; try++ {
			first = 10000 + rand.IntN(20000)
			l, _ = listen(first, first+2)
		}
		if l.Listener == nil {
			t.Fatal("no range is free")
		}
		echotest.Serve(t, l.Listener)
		for port := first; port <= first+2; port++ {
			echotest.Dial(t, testenv.Must(env.Candidates([]string{fmt.Sprintf("%s://127.0.0.1:%d", scheme, port)}))[0]).Check(32)
		}
		if sockets := l.Listener.(transport.SocketOwner).Sockets(); len(sockets) < 3 {
			t.Errorf("it lends %d sockets", len(sockets))
		}
		if _, err := listen(first+2, first+3); !strings.Contains(fmt.Sprint(err), fmt.Sprint(first+2, ": bind")) {
			t.Errorf("a range with a port that is taken: %v", err)
		}
	}
}

func TestACoverTakesNoRange(t *testing.T) {
	_, err := new(Env).Listen("wss://127.0.0.1:4000-4001?cover=a.test")
	if err == nil || !strings.Contains(err.Error(), "replayed") {
		t.Errorf("got %v", err)
	}
}
