package metrics

import (
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"
)

func TestServe(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer Serve(l, func(p *Page) {
		p.Counter("packets", "a \\ and\na line").Add(1 << 40)
		p.Gauge("up", "whether").Add(0.25, Label{"name", "a\"} 1\nb\\\xff"}, Label{"state", "idle"})
	})()
	get := func(path string) (int, string) {
		response, err := http.Get("http://" + l.Addr().String() + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.StatusCode, string(body)
	}
	const want = `# HELP packets_total a \\ and\na line
# TYPE packets_total counter
packets_total 1099511627776
# HELP up whether
# TYPE up gauge
up{name="a\"} 1\nb\\` + "\uFFFD" + `",state="idle"} 0.25
`
	if _, got := get("/metrics"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if status, _ := get("/"); status != http.StatusNotFound {
		t.Errorf("another path: %d", status)
	}
}

func TestOnlyTheFullCommandLinksMetrics(t *testing.T) {
	const self = "github.com/wgmux/wgmux/internal/daemon/admin/metrics"
	const commands = "cmd/wgmux internal/cli internal/daemon/admin internal/daemon/doctor internal/daemon/people internal/daemon/server internal/daemon/socks internal/daemon/tunnel"
	for tags, want := range map[string]string{"": commands, "small": ""} {
		out, err := exec.Command("go", "list", "-tags="+tags, "-f", `{{range .Deps}}{{if eq . "`+self+`"}}{{$.ImportPath}}{{end}}{{end}}`, "../../../../...").Output()
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(strings.Fields(strings.ReplaceAll(string(out), "github.com/wgmux/wgmux/", "")), " "); got != want {
			t.Errorf("with the tags %q, metrics are linked by %q, want %q", tags, got, want)
		}
	}
}
