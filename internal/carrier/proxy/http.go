package proxy

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/wgmux/wgmux/internal/carrier/web"
)

// askHTTP sends CONNECT (RFC 9110, 9.3.6).
func (p *Proxy) askHTTP(conn net.Conn, target string) error {
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target,
		Header: http.Header{"User-Agent": {""}}, // none, in place of Go's
	}
	if p.user != "" {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(p.user+":"+p.password)))
	}
	response, err := exchange(conn, request) //nolint:bodyclose // the body is the stream
	switch {
	case hungUp(err):
		return errors.New("it closed the connection without an answer; it may not serve this machine, or be a socks5:// proxy")
	case err != nil:
		return errors.New("its answer is not HTTP; check the port, or try socks5://")
	case response.StatusCode/100 == 2:
		return nil
	}
	return fmt.Errorf("%s: %w", web.Status(response.StatusCode), p.explainHTTP(response))
}

func exchange(conn net.Conn, request *http.Request) (*http.Response, error) {
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	limited := &io.LimitedReader{R: byteByByte{conn}, N: web.MaxHeaderBytes}
	reader := bufio.NewReader(limited)
	for {
		response, err := http.ReadResponse(reader, request)
		if limited.N == 0 {
			return nil, errors.New("the header is too long")
		}
		if err != nil || response.StatusCode >= http.StatusOK {
			return response, err
		}
	}
}

// byteByByte keeps a buffer from taking the first bytes of a server that speaks first.
type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }

func (p *Proxy) explainHTTP(response *http.Response) error {
	switch code := response.StatusCode; {
	case code == http.StatusProxyAuthRequired, code == http.StatusUnauthorized: // tinyproxy uses both
		return p.explainChallenge(response.Header.Values("Proxy-Authenticate"))
	case code/100 == 3, code == http.StatusNetworkAuthenticationRequired:
		return errors.New("it wants a login on a web page first")
	case code == http.StatusForbidden, code == http.StatusUnavailableForLegalReasons:
		return errForbidden
	case code == http.StatusTooManyRequests:
		return errors.New("it has too many connections from this machine")
	case code/100 == 5 && code != http.StatusNotImplemented:
		return errUnreachable
	}
	return errors.New("it does not take CONNECT, so it may be a web server; check the port")
}

func (p *Proxy) explainChallenge(challenges []string) error {
	offered := strings.ToLower(strings.Join(challenges, ","))
	switch {
	case offered != "" && !strings.Contains(offered, "basic"):
		return errors.New("it wants a login other than Basic, such as NTLM, Negotiate or Digest, and wgmux has only Basic")
	case p.user == "":
		return errNeedsPassword
	}
	return errWrongPassword
}
