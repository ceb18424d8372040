package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/multiplexer"
)

var sampleReport = admin.Report{
	State: multiplexer.Connected, Selected: "home", Endpoint: "192.0.2.1:443/tcp", RoundTripMS: 12.5, MTU: 1392, Commits: 2,
	Candidates: []admin.CandidateReport{
		{Name: "veil://192.0.2.1:4000", State: multiplexer.Cut},
		{Name: "home", State: multiplexer.Connected},
		{Name: "quic", State: multiplexer.Failed, Error: "valid for \x1b[2Jevil"},
	},
}

func TestStatusTable(t *testing.T) {
	var got strings.Builder
	testenv.Check(t, printStatus(&got, sampleReport))
	for _, want := range []string{"selected: home (192.0.2.1:443/tcp)", "round trip: 12.5 ms", "moves: 1", "died young home connected", "valid for [2Jevil"} {
		if !strings.Contains(strings.Join(strings.Fields(got.String()), " "), want) {
			t.Errorf("no %q in\n%s", want, &got)
		}
	}
}

func TestWatchShowsChangesAndOutlastsARestart(t *testing.T) {
	dir, err := os.MkdirTemp("", "wgmux") // a socket's path must be short
	testenv.Check(t, err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "c.sock")
	asked := make(chan struct{}, 64)
	serve := func(mtu int) (stop func()) {
		stop, err := admin.Start(admin.Settings{Control: path, Status: func() admin.Report {
			asked <- struct{}{}
			return admin.Report{MTU: mtu}
		}})
		testenv.Check(t, err)
		return stop
	}
	stop := serve(1)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, w := io.Pipe()
	defer r.Close()
	cmd := statusCommand()
	cmd.SetArgs([]string{"--watch", "--json", "--control", path})
	cmd.SetOut(w)
	cmd.SetErr(w)
	go func() { w.CloseWithError(cmd.ExecuteContext(ctx)) }()
	lines := bufio.NewScanner(r)
	expect := func(text string) {
		t.Helper()
		if !lines.Scan() || !strings.Contains(lines.Text(), text) {
			t.Fatalf("got %q, %v; want %q", lines.Text(), lines.Err(), text)
		}
	}
	expect(`"mtu":1,`)
	for range 3 { // the same answer again is not shown
		<-asked
	}
	stop()
	expect("wgmux: ")
	for !strings.Contains(lines.Text(), "no wgmux answers") { // a request may have been under way
		expect("wgmux: ")
	}
	defer serve(2)()
	expect(`"mtu":2,`)
	cancel()
	if lines.Scan() || lines.Err() != nil {
		t.Errorf("after an interrupt: %q, %v", lines.Text(), lines.Err())
	}
}
