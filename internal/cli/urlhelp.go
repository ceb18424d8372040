package cli

const urlHelp = `URLs:
  udp://HOST:PORT                     WireGuard as it is
  lwo1://HOST:PORT, lwo2://HOST:PORT  Mullvad's LWO
  veil://HOST:PORT                    keyed, padded UDP; needs --secret-file
  awg://HOST:PORT?s1=N&h1=N&...       AmneziaWG, with the keys of its config
  tcp://HOST:PORT                     Mullvad's udp-over-tcp
  ss://METHOD:PASSWORD@HOST:PORT      Shadowsocks over UDP
  wss://HOST:PORT/PATH                WebSocket in TLS; ws:// without TLS
  https://HOST:PORT/PATH              plain requests, to a wss:// listener; also http://
  quic://HOST:PORT                    MASQUE CONNECT-UDP
  wasm://HOST:PORT?module=FILE        a WebAssembly module; needs --trust
  water://HOST:PORT?module=FILE       a WATER module; also takes &config=FILE

PORT may be a range, as in 4000-4031, within which a client hops.
`

const clientURLHelp = urlHelp + `
Add #NAME to name a candidate, ?dev=eth1 to pin it to an interface, and
?priority=1 to keep it for when the others are gone. For a server that is not a
wgmux relay, add ?control=off and, if needed, target=ADDR.
TLS uses the system's roots, or ?ca=FILE, or ?pin=SHA256.`
