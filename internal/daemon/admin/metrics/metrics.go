// Package metrics serves figures in Prometheus's text format, version 0.0.4.
// The figures are counted elsewhere, so a scrape is the only cost.
package metrics

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/netutil"
)

const (
	maxConnections = 16
	timeout        = 5 * time.Second
)

// A Page is the answer to one scrape.
type Page struct {
	text bytes.Buffer
	name string // of the newest family
}

// A Label tells a family's samples apart. Its value may be any text.
type Label struct{ Name, Value string }

// Gauge starts a family of figures that go up and down.
func (p *Page) Gauge(name, help string) *Page { return p.family(name, "gauge", help) }

// Counter starts a family of figures that only grow. It adds "_total" to the name.
func (p *Page) Counter(name, help string) *Page { return p.family(name+"_total", "counter", help) }

func (p *Page) family(name, kind, help string) *Page {
	p.name = name
	help = strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(help)
	fmt.Fprintf(&p.text, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	return p
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, `"`, `\"`)

// Add adds a sample to the newest family.
func (p *Page) Add(value float64, labels ...Label) {
	var pairs []string
	for _, l := range labels {
		pairs = append(pairs, l.Name+`="`+labelEscaper.Replace(strings.ToValidUTF8(l.Value, "\uFFFD"))+`"`)
	}
	series := p.name
	if pairs != nil {
		series += "{" + strings.Join(pairs, ",") + "}"
	}
	fmt.Fprintln(&p.text, series, strconv.FormatFloat(value, 'f', -1, 64))
}

// Serve answers GET /metrics on l with the page that fill makes, until stop is called.
func Serve(l net.Listener, fill func(*Page)) (stop func()) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		var p Page
		fill(&p)
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = p.text.WriteTo(w) // the asker sees a failure
	})
	server := &http.Server{Handler: routes, ReadTimeout: timeout, WriteTimeout: timeout, MaxHeaderBytes: 8 << 10}
	go func() { _ = server.Serve(netutil.LimitListener(l, maxConnections)) }()
	return func() {
		server.Close()
		l.Close()
	}
}
