// Package qr draws text as a QR code, for a phone to scan. The small build has no encoder.
package qr
