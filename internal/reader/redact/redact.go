// Package redact takes secrets, card numbers and an operator's own patterns out
// of text before it is stored or sent.
package redact

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/memory"
)

// The kinds of thing that are redacted. Each is replaced by "[redacted:KIND]".
const (
	Token      = "token"
	PrivateKey = "private_key"
	Password   = "password"
	Card       = "card"
	Custom     = "custom"
)

const markerStart = "[redacted:"

// Counts says how many of each kind were taken out. A nil Counts counts nothing.
type Counts = memory.Redacted

// A Redactor is safe for concurrent use. A nil Redactor takes out only what is marked as private.
type Redactor struct {
	patterns []*regexp.Regexp
}

// New returns a Redactor that also takes out whatever the given regular
// expressions match.
func New(patterns []string) (*Redactor, error) {
	r := &Redactor{}
	for i, pattern := range patterns {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("pattern %d is not an RE2 regular expression: %w", i+1, err)
		}
		if re.MatchString("") {
			return nil, fmt.Errorf("pattern %d matches empty text: make it match at least one character", i+1)
		}
		r.patterns = append(r.patterns, re)
	}
	return r, nil
}

// A finding is a range of bytes to take out.
type finding struct {
	start, end int
	kind       string
}

// Text returns s with a marker in place of each secret. Markers are left alone,
// so text that has been redacted can be stored again unchanged.
func (r *Redactor) Text(s string, counts Counts) string {
	if s = WithoutPrivate(s, counts); r == nil {
		return s
	}
	found := scan(s)
	if len(found) > 0 {
		s = replace(s, found, counts)
	}
	found = found[:0]
	for _, re := range r.patterns {
		for _, at := range re.FindAllStringIndex(s, -1) {
			if at[0] < at[1] && !insideMarker(s, at[0], at[1]) {
				found = append(found, finding{at[0], at[1], Custom})
			}
		}
	}
	if len(found) > 0 {
		slices.SortStableFunc(found, func(a, b finding) int { return cmp.Compare(a.start, b.start) })
		s = replace(s, found, counts)
	}
	return s
}

// replace takes findings in order of their start, and joins those that overlap.
func replace(s string, found []finding, counts Counts) string {
	var out strings.Builder
	done := 0
	for _, f := range found {
		if f.start >= done {
			out.WriteString(s[done:f.start])
			out.WriteString(marker(f.kind, counts))
		}
		done = max(done, f.end)
	}
	out.WriteString(s[done:])
	return out.String()
}

func marker(kind string, counts Counts) string {
	if counts != nil {
		counts[kind]++
	}
	return markerStart + kind + "]"
}

func insideMarker(s string, start, end int) bool {
	const longest = len(markerStart + PrivateKey + "]")
	from := max(0, start-longest)
	open := strings.LastIndex(s[from:min(len(s), start+len(markerStart))], markerStart)
	if open < 0 {
		return false
	}
	open += from
	closing := strings.IndexByte(s[open:min(len(s), open+longest)], ']')
	return closing >= 0 && end <= open+closing+1
}
