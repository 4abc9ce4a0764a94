// Package ids makes remrag's own ids, which are global and URL-safe.
package ids

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
)

const idBytes = 12

var encoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// New returns a random id that starts with prefix and an underscore.
func New(prefix string) string {
	var b [idBytes]byte
	_, _ = rand.Read(b[:]) // never fails
	return prefix + "_" + encoding.EncodeToString(b[:])
}

// Derive returns an id like [New]'s that is always the same for the same parts.
func Derive(prefix string, parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return prefix + "_" + encoding.EncodeToString(h.Sum(nil)[:idBytes])
}
