package control

import (
	"encoding/hex"
	"os"
	"reflect"
	"strings"
	"testing"
)

// Released clients and relays send these, so never edit them. They are the
// messages that the specification has no vector for.
func TestMessagesOfTheFirstRelease(t *testing.T) {
	initiation := join
	response := ack
	short := chunk
	initiation.Handshake = append([]byte{1, 0, 0, 0}, counting(0, 144)...)
	response.Handshake = append([]byte{2, 0, 0, 0}, counting(0, 88)...)
	response.Digest = [32]byte(counting(1, 32))
	short.Data = counting(0, 20)
	for name, c := range map[string]struct {
		box  *Box
		want Message
	}{
		"join-initiation": {RelayBox(secret), initiation}, "join-bond": {RelayBox(secret), bonded}, "fetch": {RelayBox(secret), fetch},
		"ack-response": {ClientBox(secret), response}, "chunk": {ClientBox(secret), short},
	} {
		if got, ok := c.box.Open(readGolden(t, "v1/"+name)); !ok || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func readGolden(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name + ".hex")
	if err != nil {
		t.Fatal(err)
	}
	packet, err := hex.DecodeString(strings.Join(strings.Fields(string(text)), ""))
	if err != nil {
		t.Fatal(err)
	}
	return packet
}
