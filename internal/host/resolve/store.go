package resolve

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/wgmux/wgmux/internal/host/files"
)

const (
	storeFile    = "resolver.json"
	storeVersion = 1
	maxNames     = 256
	maxStoreSize = 1 << 20
)

// state is the file's format.
type state struct {
	Version int          `json:"version"`
	Servers []netip.Addr `json:"servers"`
	Answers []record     `json:"answers"` // the last to be used comes last
}

// A store remembers answers and servers, and mirrors them to a file if it can.
type store struct {
	path string
	log  *slog.Logger

	saving sync.Mutex // taken before mu, so that readers never wait for the disk
	mu     sync.Mutex
	state  state
}

func openStore(dir string, log *slog.Logger) *store {
	s := &store{log: log}
	if dir != "" {
		s.path = filepath.Join(dir, storeFile)
		var err error
		s.state, err = readState(s.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			log.Warn("ignoring remembered DNS answers", "file", s.path, "error", err)
		}
	}
	s.state.Version = storeVersion
	return s
}

func readState(path string) (state, error) {
	f, err := os.Open(path)
	if err != nil {
		return state{}, err
	}
	defer f.Close()
	return decodeState(f)
}

func decodeState(r io.Reader) (s state, err error) {
	if err := json.NewDecoder(io.LimitReader(r, maxStoreSize)).Decode(&s); err != nil {
		return state{}, err
	}
	if s.Version != storeVersion {
		return state{}, fmt.Errorf("its format is version %d, not %d", s.Version, storeVersion)
	}
	if !allValid(s.Servers) || slices.ContainsFunc(s.Answers, func(r record) bool { return !r.valid() }) {
		return state{}, errors.New("it holds a bad list of addresses")
	}
	return s, nil
}

func (st *state) find(name string) int {
	return slices.IndexFunc(st.Answers, func(r record) bool { return r.Name == name })
}

// answer returns all that is remembered of name, or nil.
func (s *store) answer(name string) []netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.state.find(name)
	if i < 0 {
		return nil
	}
	r := s.state.Answers[i]
	return r.with(r.Addrs)
}

func (s *store) servers() []netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.state.Servers)
}

// addAnswer notes an answer, and returns it with the addresses that are kept.
func (s *store) addAnswer(name string, answer []netip.Addr) []netip.Addr {
	return s.updateRecord(name, func(r record) record { return r.answered(answer) }).with(answer)
}

func (s *store) confirm(name string, addr netip.Addr) {
	s.updateRecord(name, func(r record) record { return r.confirmed(addr) })
}

func (s *store) updateRecord(name string, change func(record) record) (next record) {
	s.update(func(st *state) bool {
		old := record{Name: name}
		if i := st.find(name); i >= 0 {
			old = st.Answers[i]
			st.Answers = slices.Delete(st.Answers, i, i+1)
		}
		for len(st.Answers) >= maxNames {
			// The oldest name that never carried the tunnel goes, or else the oldest.
			i := max(0, slices.IndexFunc(st.Answers, func(r record) bool { return len(r.Confirmed) == 0 }))
			st.Answers = slices.Delete(st.Answers, i, i+1)
		}
		next = change(old)
		st.Answers = append(st.Answers, next)
		return !next.sameAddrs(old)
	})
	return next
}

func (s *store) setServers(servers []netip.Addr) {
	s.update(func(st *state) bool {
		changed := !slices.Equal(st.Servers, servers)
		st.Servers = slices.Clone(servers)
		return changed
	})
}

// update saves the state if change reports that this is worth a write.
func (s *store) update(change func(*state) bool) {
	s.saving.Lock()
	defer s.saving.Unlock()
	s.mu.Lock()
	changed := change(&s.state)
	s.mu.Unlock()
	if !changed || s.path == "" {
		return
	}
	if err := s.save(); err != nil {
		s.log.Warn("cannot save DNS answers; they will not outlast this process", "file", s.path, "error", err)
	}
}

// save replaces the file in one step.
func (s *store) save() error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	text, err := json.Marshal(s.state)
	if err != nil {
		return err
	}
	return files.Write(s.path, append(text, '\n'))
}
