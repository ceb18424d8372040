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
	Answers []answer     `json:"answers"` // the last to change comes last
}

type answer struct {
	Name  string       `json:"name"`
	Addrs []netip.Addr `json:"addresses"`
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
		if s.state, err = readState(s.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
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
	bad := func(a netip.Addr) bool { return !a.IsValid() }
	if slices.ContainsFunc(s.Servers, bad) || slices.ContainsFunc(s.Answers, func(a answer) bool {
		return len(a.Addrs) == 0 || len(a.Addrs) > maxAddrs || slices.ContainsFunc(a.Addrs, bad)
	}) {
		return state{}, errors.New("it holds a bad list of addresses")
	}
	return s, nil
}

func (s *store) answer(name string) []netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.state.Answers {
		if a.Name == name {
			return slices.Clone(a.Addrs)
		}
	}
	return nil
}

func (s *store) servers() []netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.state.Servers)
}

func (s *store) setAnswer(name string, addrs []netip.Addr) {
	// Servers rotate their answers, and a router's flash wears out.
	sorted := func(list []netip.Addr) []netip.Addr {
		return slices.SortedFunc(slices.Values(list), netip.Addr.Compare)
	}
	if !slices.Equal(sorted(s.answer(name)), sorted(addrs)) {
		s.update(func(st *state) {
			others := slices.DeleteFunc(st.Answers, func(a answer) bool { return a.Name == name })
			st.Answers = slices.Concat(others[max(0, len(others)+1-maxNames):], []answer{{name, slices.Clone(addrs)}})
		})
	}
}

func (s *store) setServers(servers []netip.Addr) {
	if !slices.Equal(s.servers(), servers) {
		s.update(func(st *state) { st.Servers = slices.Clone(servers) })
	}
}

func (s *store) update(change func(*state)) {
	s.saving.Lock()
	defer s.saving.Unlock()
	s.mu.Lock()
	change(&s.state)
	s.mu.Unlock()
	if s.path == "" {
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
