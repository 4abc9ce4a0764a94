package sqldb

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzEscapeText(f *testing.F) {
	f.Add("a\x00", "a\x01")
	f.Add("\x01\x01", "\xff\uFFFD")
	f.Add("\x00\x02", "\x02")
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, s := range []string{a, b} {
			if e := escapeText(s); !utf8.ValidString(e) || strings.ContainsRune(e, 0) || unescapeText(e) != s {
				t.Errorf("%q is stored as %q, and read as %q", s, e, unescapeText(e))
			}
		}
		if utf8.ValidString(a) && utf8.ValidString(b) && strings.Compare(a, b) != strings.Compare(escapeText(a), escapeText(b)) {
			t.Errorf("%q and %q change their order", a, b)
		}
	})
}
