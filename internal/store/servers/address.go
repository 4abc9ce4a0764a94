// Package servers holds what every server back end shares: its settings, and
// how a server that is down or hangs is noticed.
package servers

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/memory"
)

// maxNamespace is the longest name that PostgreSQL gives a schema.
const maxNamespace = 63

// Namespace returns name, or the default for a blank one. It accepts only what
// is safe as a schema, a key prefix, a collection and a label.
func Namespace(name string) (string, error) {
	name = cmp.Or(name, "remrag")
	unsafe := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	}
	if len(name) > maxNamespace || strings.ContainsFunc(name, unsafe) || strings.HasPrefix(name, "pg_") {
		return "", memory.Errorf(memory.ErrInvalid, "namespace",
			"%.80q cannot name a schema; use up to %d letters, digits, - and _, not starting with pg_", name, maxNamespace)
	}
	return name, nil
}

// ParseURL reads the setting field, which must have a host and one of these
// schemes. Its error does not quote the URL, which may hold a password.
func ParseURL(field, address string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		return nil, BadURL(field, schemes[0])
	}
	// An unescaped / ? or # in a password ends the host early, and errors would then quote it.
	if strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") && u.User == nil {
		return nil, BadURL(field, schemes[0])
	}
	return u, nil
}

// BadURL is the error of a URL that cannot be read.
func BadURL(field, scheme string) error {
	return memory.Errorf(memory.ErrInvalid, field,
		"it cannot be read; write it as %s://user:password@host:port, with special characters percent-encoded", scheme)
}
