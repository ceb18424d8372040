package cli

import (
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/daemon/doctor"
	"github.com/wgmux/wgmux/internal/daemon/doctor/result"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestCausesThatLookAlikeAreListedOnce(t *testing.T) {
	causes := []doctor.Cause{
		{Cause: "a filter", Next: "try another port"},
		{Cause: "a wrong key", Counter: "wrong_key rises", Next: "compare the keys"},
	}
	silent := doctor.Stages{WireGuard: result.Failed}
	var got strings.Builder
	testenv.Check(t, printFindings(&got, doctor.Report{
		Findings: []doctor.Finding{
			{Name: "veil", Endpoint: "192.0.2.1:1/udp", Stages: silent, Detail: "no answer", Causes: causes},
			{Name: "veil", Endpoint: "192.0.2.2:1/udp", Stages: silent, Detail: "no answer", Causes: causes},
			{Name: "wss", Endpoint: "192.0.2.1:2/tcp", RoundTripMS: 12.5},
		},
		Warnings: []string{"the MTU is too large"},
	}))
	for _, want := range []string{
		"FAILED", "12.5 ms",
		"veil at 192.0.2.1:1/udp: no answer", "1. a filter", "2. a wrong key", "On the relay: wrong_key rises", "Next: compare the keys",
		"veil at 192.0.2.2:1/udp: no answer", "The possible causes are those of veil at 192.0.2.1:1/udp.",
		"warning: the MTU is too large",
	} {
		if !strings.Contains(got.String(), want) {
			t.Errorf("%q is not in\n%s", want, &got)
		}
	}
	if n := strings.Count(got.String(), "a filter"); n != 1 {
		t.Errorf("the causes are listed %d times", n)
	}
}
