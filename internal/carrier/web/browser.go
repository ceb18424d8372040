package web

import "runtime"

// A Browser is one that a client poses as, in its hello and in its requests.
type Browser uint8

// The browsers. Each is as of the version in its User-Agent.
const (
	Chrome Browser = iota
	Firefox
	Safari
)

// What Chrome and Firefox send by default.
const (
	AcceptEncoding = "gzip, deflate, br, zstd"
	AcceptLanguage = "en-US,en;q=0.9"
)

// UserAgent names the system that this program runs on, since its TCP shows that anyway.
func (b Browser) UserAgent() string {
	if b == Safari { // which runs on no other
		return "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/26.3 Safari/605.1.15"
	}
	system := "X11; Linux x86_64"
	switch {
	case runtime.GOOS == "windows":
		system = "Windows NT 10.0; Win64; x64"
	case runtime.GOOS == "darwin" && b == Firefox:
		system = "Macintosh; Intel Mac OS X 10.15"
	case runtime.GOOS == "darwin":
		system = "Macintosh; Intel Mac OS X 10_15_7"
	}
	if b == Firefox {
		return "Mozilla/5.0 (" + system + "; rv:153.0) Gecko/20100101 Firefox/153.0"
	}
	return "Mozilla/5.0 (" + system + ") AppleWebKit/537.36 (KHTML, like Gecko) Chrome/156.0.0.0 Safari/537.36"
}
