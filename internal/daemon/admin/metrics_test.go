//go:build !small

package admin

import (
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport/relay"
)

func scrape(t *testing.T, r Report) string {
	address, err := testenv.FreeAddress()
	testenv.Check(t, err)
	stop, err := serveMetrics(strings.TrimPrefix(address, "127.0.0.1"), slog.New(slog.DiscardHandler), func() Report { return r })
	testenv.Check(t, err)
	defer stop()
	response, err := http.Get("http://" + address + "/metrics")
	testenv.Check(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	testenv.Check(t, err)
	return string(page)
}

func TestMetrics(t *testing.T) {
	client := Report{
		State: multiplexer.Connected, RoundTripMS: 12.5, Commits: 2,
		Candidates: []CandidateReport{{Name: "quic", State: multiplexer.Failed}},
	}
	page := scrape(t, client) + scrape(t, Report{Relay: &RelayDetails{
		Rejected: map[string]uint64{"veil://:4000": 5}, Stats: relay.Stats{Clients: 3, WrongKey: 4},
	}})
	for _, want := range []string{
		`wgmux_client_state{state="connected"} 1`,
		`wgmux_client_state{state="racing"} 0`,
		`wgmux_client_candidate_state{candidate="quic",state="failed"} 1`,
		`wgmux_client_round_trip_seconds 0.0125`,
		`wgmux_client_commits_total 2`,
		`wgmux_relay_clients 3`,
		`wgmux_relay_wrong_key_total 4`,
		`wgmux_relay_rejected_total{listener="veil://:4000"} 5`,
	} {
		if !strings.Contains(page, "\n"+want+"\n") {
			t.Errorf("no %s in\n%s", want, page)
		}
	}
}

// Users' dashboards read these series, so never edit the file.
func TestMetricsOfTheSecondRelease(t *testing.T) {
	quality := QualityReport{PathReport{RoundTripMS: 12.5, SendMbit: 8, ReceiveMbit: 16, SendLoss: 0.01, ReceiveLoss: 0.02}, 1380}
	page := scrape(t, Report{RoundTripMS: 1, Candidates: []CandidateReport{{Name: "veil", Quality: quality}}})
	page += scrape(t, Report{Relay: &RelayDetails{Rejected: map[string]uint64{"veil://:4000": 5}, Stats: relay.Stats{Displaced: 3}}})
	for line := range strings.Lines(string(testenv.Must(os.ReadFile("testdata/v2/metrics.txt")))) {
		if !strings.Contains(page, "\n"+line) {
			t.Errorf("no %s", line)
		}
	}
}
