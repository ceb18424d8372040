package web

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// Silence is the ErrorLog for package net/http, whose messages name clients.
func Silence() *log.Logger { return slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) }

// Site returns what strangers see: the files of a folder, an http or https URL
// through a reverse proxy, or for "" a server with no pages. The logger may be nil.
func Site(site string, logger *slog.Logger) (http.Handler, error) {
	if site == "" {
		return http.NotFoundHandler(), nil
	}
	if strings.Contains(site, "://") {
		target, err := url.Parse(site)
		if err != nil || !canProxyTo(target) {
			return nil, errors.New("the site must be a folder, or an http or https URL with a host and no user")
		}
		return proxy(target, cmp.Or(logger, slog.New(slog.DiscardHandler))), nil
	}
	info, err := os.Stat(site)
	if err != nil {
		return nil, fmt.Errorf("the site's folder: %w", err)
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("the site %s is not a folder", site)
	}
	files := http.FileServerFS(published{os.DirFS(site)})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			refuse(w, http.StatusMethodNotAllowed)
			return
		}
		files.ServeHTTP(w, r)
	}), nil
}

func canProxyTo(u *url.URL) bool {
	web := u.Scheme == "http" || u.Scheme == "https"
	return web && u.Host != "" && u.User == nil
}

func refuse(w http.ResponseWriter, code int) { http.Error(w, Status(code), code) }

// published leaves out listings and hidden files, such as .git.
type published struct{ fs.FS }

func (p published) Open(name string) (fs.File, error) {
	if name != "." && strings.Contains("/"+name, "/.") {
		return nil, fs.ErrNotExist
	}
	info, err := fs.Stat(p.FS, name)
	if err == nil && info.IsDir() {
		// The file server lists a folder whose index it cannot open, whatever the reason.
		var index fs.File
		if index, err = p.FS.Open(path.Join(name, "index.html")); err == nil {
			info, err = index.Stat()
			index.Close()
		}
	}
	if err != nil || info.IsDir() {
		return nil, fs.ErrNotExist
	}
	return p.FS.Open(name)
}

func proxy(target *url.URL, logger *slog.Logger) http.Handler {
	var once sync.Once // or strangers could fill the log
	reverse := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			if asked := r.Out.URL; slices.Contains(strings.Split(asked.Path, "/"), "..") {
				asked.Path = path.Clean("/" + asked.Path) // or it would climb out of the target's path
				asked.RawPath = ""
			}
			r.SetURL(target)
			r.Out.Header.Del("Authorization") // a client with a mistyped path sends the real token
			// Where a proxy or CDN in front names the visitor. ReverseProxy removes the standard ones.
			for _, name := range []string{"X-Real-IP", "CF-Connecting-IP", "True-Client-IP"} {
				r.Out.Header.Del(name)
			}
		},
		Transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			IdleConnTimeout:     30 * time.Second,
			MaxConnsPerHost:     64,
			DisableCompression:  true,
		},
		ErrorLog: Silence(),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			// Other errors may be the stranger's doing, and name it.
			if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" && r.Context().Err() == nil {
				once.Do(func() { logger.Warn("the site cannot be reached, so strangers get 502", "error", op) })
			}
			refuse(w, http.StatusBadGateway)
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			refuse(w, http.StatusMethodNotAllowed)
			return
		}
		reverse.ServeHTTP(w, r)
	})
}
