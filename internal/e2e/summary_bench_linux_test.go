package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/chart"
)

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// spread gives the median, and the range of the middle half.
func spread(format string, values []float64) string {
	sorted := slices.Sorted(slices.Values(values))
	quarter := len(sorted) / 4
	return fmt.Sprintf(format+" ("+format+"–"+format+")", median(sorted), sorted[quarter], sorted[len(sorted)-1-quarter])
}

// summarise holds each run against that of its own round with no sidecar, since the machine's speed drifts.
func summarise(b *testing.B, setups []string, results map[string][]result) {
	panels := []chart.Panel{{Title: "Throughput, as a share of no sidecar's"}, {Title: "Added round trip, µs"}, {Title: "Sidecars' CPU, s/GB"}}
	fmt.Println("\n| Set-up | Share | Added round trip, µs | CPU, s/GB | Resident, MiB | Private, MiB | Idle CPU, µs/s |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, setup := range setups[1:] {
		var column [len(result{})][]float64
		for round, r := range results[setup] {
			direct := results["direct"][round]
			r[0] /= direct[0]
			r[1] -= direct[1]
			for i, value := range r {
				column[i] = append(column[i], value)
			}
		}
		name := strings.NewReplacer("proxy-", "proxy, ", "tunnel-", "tunnel, ").Replace(filepath.Base(setup))
		fmt.Printf("| %s | %s | %s | %s | %s | %s | %.0f |\n", name, spread("%.2f", column[0]), spread("%.0f", column[1]),
			spread("%.1f", column[2]), spread("%.0f", column[3]), spread("%.0f", column[4]), median(column[5]))
		ours := strings.Contains(name, ", ")
		for i := range panels {
			if !ours || name == "proxy, lwo2" || name == "proxy, veil" {
				panels[i].Bars = append(panels[i].Bars, chart.Bar{Name: name, Value: median(column[i]), Highlight: ours})
			}
		}
	}
	if *chartFile != "" {
		if err := chart.Bars(*chartFile, panels...); err != nil {
			b.Fatal(err)
		}
	}
}
