package apirecord_test

import (
	"go/importer"
	"go/token"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/apirecord"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

const module = "github.com/wgmux/wgmux/"

func TestGoAPI(t *testing.T) {
	if runtime.GOOS != "linux" {
		testenv.Skip(t, "needs Linux, where the API is recorded")
	}
	var public []string
	for _, path := range goList(t, nil, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, module+"...") {
		if !strings.Contains(path, "/internal/") {
			public = append(public, path)
		}
	}
	present := compile(t, nil, public...)
	present = append(present, compile(t, []string{"GOOS=wasip1", "GOARCH=wasm"}, module+"wasm/guest")...)
	apirecord.Check(t, "testdata/api.txt", present)
}

// compile returns the packages' promises, from the compiler's export data.
func compile(t *testing.T, env []string, paths ...string) (lines []string) {
	for i, file := range goList(t, env, append([]string{"-export", "-f", "{{.Export}}"}, paths...)...) {
		open := func(string) (io.ReadCloser, error) { return os.Open(file) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(paths[i])
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range promises(pkg) {
			lines = append(lines, strings.TrimPrefix(line, module))
		}
		readSources(t, paths[i])
	}
	return lines
}

// readSources lets go test's cache see what the result depends on.
func readSources(t *testing.T, path string) {
	if _, err := os.ReadDir("../../../" + strings.TrimPrefix(path, module)); err != nil {
		t.Fatal(err)
	}
}

func goList(t *testing.T, env []string, args ...string) []string {
	cmd := exec.Command(testenv.Program(t, "go"), append([]string{"list"}, args...)...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}
