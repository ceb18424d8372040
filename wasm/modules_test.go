package wasm_test

import (
	"bytes"
	"net"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/ss"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/wasm"
)

const loopback = "127.0.0.1:0"

func TestModuleInC(t *testing.T) {
	clang := testenv.Program(t, "clang")
	path := filepath.Join(t.TempDir(), "xor.wasm")
	testenv.Program(t, "ld.lld")
	build := exec.Command(clang, "--target=wasm32", "-O2", "-nostdlib", "-Wl,--no-entry", "-Wall", "-Werror", "-o", path, "modules/xor/xor.c")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	m := must(wasm.Load(path, wasm.Options{AllowUnsigned: true}))(t)
	defer m.Close()
	if _, err := m.Candidate("", nil); err == nil || !strings.Contains(err.Error(), "the only setting is key=") {
		t.Errorf("without a key: got %v", err)
	}
	client := newEnd(t, func(w transport.Wire) (transport.Codec, error) { return m.ClientCodec(w, url.Values{"key": {" "}}) })
	if got := client.encode([]byte("abcdefghijklmnopqr")); len(got) != 1 || string(got[0]) != "ABCDEFGHIJKLMNOPqr" {
		t.Errorf("got %q", got)
	}
	transporttest.Run(t, subject(t, m, "key=abc"))
}

func TestHandshakeSplittingAndGarbage(t *testing.T) {
	m := module(t, "testdata/knock")
	address := echotest.Serve(t, must(m.Listen(loopback, nil))(t))
	echotest.Dial(t, must(m.Candidate(address, nil))(t)).Check(148, 32, 1452)

	// Three times the guest's memory passes through its heap.
	client := newClient(t, m)
	defer client.close()
	client.decode([]byte("enter"))
	var want [][]byte
	for i := range uint64(batchSize) {
		want = append(want, transporttest.Data(1, i, 1452))
	}
	for i := range 400 {
		if got := client.decode(client.encode(want...)...); !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("batch %d was damaged; failure %v", i, client.failed())
		}
	}
}

// The guest's collector runs inside calls, and must fit their budget with a full heap.
func TestFullRelayStaysInItsBudget(t *testing.T) {
	newCodec := must(module(t, "modules/stun").RelayCodecs(nil))(t)
	response := transporttest.Response(1, 2, transport.Key{})
	for i := range 3 * wasm.MaxFlows {
		e := newEnd(t, newCodec)
		if len(e.encode(response)) != 1 {
			t.Fatalf("the module stopped at flow %d", i)
		}
		if i >= wasm.MaxFlows-1 {
			e.close()
		}
	}
}

func TestConfigurationIsRefusedInTheModulesWords(t *testing.T) {
	m := module(t, "modules/shadowsocks")
	const good = "method=aes-128-gcm&password=hunter2"
	for query, want := range map[string]string{
		"method=hunter2":                       "shadowsocks.wasm: method= must be",
		good + "&pasword=hunter2":              `unknown or repeated setting "pasword"`,
		good + "&password=hunter2":             `unknown or repeated setting "password"`,
		good + strings.Repeat("&x=", 63):       "limit of 64 settings",
		good + strings.Repeat("long", 128<<10): "limit of 64 settings",
	} {
		if _, err := m.Candidate("", must(url.ParseQuery(query))(t)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60s: got %v, want %q", query, err, want)
		}
	}
	if c := subject(t, m, good).Candidate("192.0.2.1:1"); c.Name != "wasm://192.0.2.1:1?module=shadowsocks.wasm" {
		t.Errorf("the name is %s", c.Name)
	}
}

var methods = []string{"aes-128-gcm", "aes-256-gcm", "chacha20-ietf-poly1305"}

func TestShadowsocksAgainstNative(t *testing.T) {
	for i, target := range []string{"127.0.0.1:9", "[::1]:9", "wg.test:9"} {
		config := ss.Options{Method: methods[i], Password: "p", Target: target}
		s := subject(t, module(t, "modules/shadowsocks"), "password=p&method="+methods[i]+"&target="+target)
		ours := s.Candidate(echotest.Serve(t, must(ss.Listen(loopback, config))(t)))
		native := must(ss.Candidate(echotest.Serve(t, must(s.Listen(loopback))(t)), config))(t)
		echotest.Dial(t, ours).Check(32, 1452)
		echotest.Dial(t, native).Check(32, 1452)
		if ours.Overhead != native.Overhead {
			t.Errorf("%s: the overhead is %d, and %d natively", target, ours.Overhead, native.Overhead)
		}
	}
}

func TestShadowsocksAgainstSSServer(t *testing.T) {
	program := testenv.Program(t, "ss-server")
	target := echotest.Serve(t, must(transport.ListenUDP(loopback))(t))
	for _, method := range methods {
		placeholder := must(net.ListenPacket("udp", loopback))(t)
		address := placeholder.LocalAddr().String()
		_, port, _ := net.SplitHostPort(address)
		candidate := subject(t, module(t, "modules/shadowsocks"), "password=p&method="+method+"&target="+target).Candidate(address)
		path := must(candidate.Connect(t.Context(), nil))(t) // first, so that it cannot take the port
		placeholder.Close()

		server := exec.CommandContext(t.Context(), program, "-U", "-s", "127.0.0.1", "-p", port, "-m", method, "-k", "p")
		if err := server.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = server.Wait() })
		awaitListening(t, address)
		echotest.Adopt(t, path).Check(32, 148, 512, 1408)
	}
}

// awaitListening waits until a loopback port no longer refuses datagrams. The
// kernel reports a refusal there before the next write.
func awaitListening(t *testing.T, address string) {
	for range 3000 {
		conn := must(net.Dial("udp", address))(t)
		_, _ = conn.Write([]byte{0})
		time.Sleep(10 * time.Millisecond)
		_, err := conn.Write([]byte{0})
		conn.Close()
		if err == nil && conn.LocalAddr().String() != address {
			return
		}
	}
	t.Fatalf("nothing listens on %s", address)
}
