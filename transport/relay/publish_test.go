package relay_test

import (
	"bytes"
	"crypto/sha256"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

var catalogue = bytes.Repeat([]byte{7}, control.ChunkSize)

func (b *bench) fetch() []byte {
	b.seq++
	return b.boxed(control.Message{Kind: control.Fetch, Seq: b.seq, Digest: sha256.Sum256(catalogue)})
}

func (b *bench) expectCatalogue(e *end) {
	b.t.Helper()
	got := e.take()
	if len(got) != 1 {
		b.t.Fatalf("got %d packets, want one chunk", len(got))
	}
	chunk, ok := box.Open(got[0])
	if !ok || chunk.Kind != control.Chunk || !bytes.Equal(chunk.Data, catalogue) {
		b.t.Fatalf("not the catalogue: %+v", chunk)
	}
}

// A chunk is larger than its fetch, so it must not go to an address that may be forged.
func TestFetchIsAnsweredOnlyOnTheDownlink(t *testing.T) {
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		b.relay.Publish(catalogue)
		first, _, _ := b.connect()
		second := b.dial()
		second.say(b.join(nil, control.Challenge{}))
		challenge := b.expectAck(second).Challenge

		second.say(b.fetch())
		b.expect(second)
		b.expect(first)
		first.say(b.fetch())
		b.expectCatalogue(first)

		second.say(b.join(nil, challenge))
		b.expectAck(second)
		first.say(b.fetch())
		b.expect(first)
		b.expect(second)
		second.say(b.fetch())
		b.expectCatalogue(second)
	})
}

func TestReplayedFetchMeetsSilence(t *testing.T) {
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		b.relay.Publish(catalogue)
		client, _, _ := b.connect()
		fetch := b.fetch()
		client.say(bytes.Clone(fetch))
		b.expectCatalogue(client)

		client.say(fetch)
		b.expect(client)
		if got := b.relay.Stats().Replayed; got != 1 {
			t.Errorf("%d replays were counted, want 1", got)
		}
		client.say(b.fetch())
		b.expectCatalogue(client)
	})
}

func TestOnlyAClientThatAsksHearsOfANewCatalogue(t *testing.T) {
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		client, _, _ := b.connect()
		b.relay.Publish([]byte("first"))
		synctest.Wait()
		b.expect(client)

		b.seq++
		client.say(b.boxed(control.Message{Kind: control.Join, Seq: b.seq, Capabilities: control.Noticing}))
		b.expectAck(client)
		b.relay.Publish([]byte("second"))
		b.relay.Publish([]byte("second"))
		synctest.Wait()
		got := client.take()
		if len(got) != 1 {
			b.t.Fatalf("got %d packets, want one notice", len(got))
		}
		if notice, ok := box.Open(got[0]); !ok || notice.Kind != control.Notice {
			b.t.Errorf("got %+v", notice)
		}
	})
}

// That is all that a relay sees of a peer's removal.
func TestNoNewsForAClientThatWireGuardNoLongerAnswers(t *testing.T) {
	run(t, relay.Options{Secrets: []transport.Secret{secret}}, func(b *bench) {
		b.relay.Publish([]byte("old"))
		client, socket, _ := b.connect()
		probe := func() [sha256.Size]byte {
			client.say(b.join(nil, control.Challenge{}))
			return b.expectAck(client).Digest
		}
		for range 31 {
			time.Sleep(10 * time.Second)
			probe()
		}
		b.relay.Publish(catalogue)
		if probe() != sha256.Sum256([]byte("old")) {
			t.Error("probes alone have brought another catalogue")
		}
		socket.say(transporttest.Initiation(serverIndex, transport.Key{}))
		client.take()
		if probe() != sha256.Sum256(catalogue) {
			t.Error("a handshake has not brought the new catalogue")
		}
	})
}
