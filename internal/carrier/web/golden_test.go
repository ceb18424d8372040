package web

import (
	"net/http"
	"testing"

	"github.com/wgmux/wgmux/transport"
)

// Released clients send this for the secret 00 01 02 ... 1f, so never edit it.
func TestTokenOfTheFirstRelease(t *testing.T) {
	var secret transport.Secret
	for i := range secret {
		secret[i] = byte(i)
	}
	gate, err := NewGate("", []transport.Secret{secret})
	r := &http.Request{Header: http.Header{"Authorization": {"Bearer SR2_a6U-5kOAyxmAfL8N8DQFHW6mPDxb"}}}
	if _, ok := gate.Check(r); !ok || err != nil {
		t.Errorf("not admitted: %v", err)
	}
}
