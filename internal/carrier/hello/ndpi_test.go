//go:build !small

package hello

import (
	"encoding/binary"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestNDPISeesNoRiskInTheFirstHello(t *testing.T) {
	reader := testenv.Program(t, "ndpiReader")
	judge := func(profile string) string {
		c := testenv.Must(New(Options{ServerName: "www.example.com", Profile: profile}))
		near, far := net.Pipe()
		defer far.Close()
		go func() { _, _ = c.profiles[0].shake(t.Context(), c, near) }()
		record := make([]byte, 4096)
		n := testenv.Must(io.ReadAtLeast(far, record, 1))
		out := string(testenv.Must(exec.Command(reader, "-v", "2", "-i", save(t, captureOf(record[:n]))).CombinedOutput()))
		if !strings.Contains(out, "SNI: www.example.com") {
			t.Fatalf("ndpiReader did not read the hello:\n%s", out)
		}
		return out
	}
	if out := judge(""); strings.Contains(out, "[Risk") {
		t.Errorf("ndpiReader says\n%s", out)
	}
	if !strings.Contains(judge(chromeName), "[Risk") {
		t.Log("this nDPI passes Chrome's hello too, which could now come first")
	}
}

// captureOf returns a pcap file with one TCP segment, to port 443.
func captureOf(payload []byte) (file []byte) {
	const rawIP = 101
	size := uint32(20 + 20 + len(payload))
	for _, word := range []uint32{
		0xa1b2c3d4, 2<<16 | 4, 0, 0, 65535, rawIP, 1, 0, size, size,
		0x45<<24 | size, 0, 64<<24 | 6<<16, 0xc0000201, 0xc0000202, // IPv4
		40000<<16 | 443, 1, 1, 0x5018ffff, 0, // TCP
	} {
		file = binary.BigEndian.AppendUint32(file, word)
	}
	return append(file, payload...)
}
