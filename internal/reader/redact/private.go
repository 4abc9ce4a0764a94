package redact

import (
	"regexp"
	"strings"
)

// Private is the kind of what stands in <private> tags. It leaves no marker, and goes even where redaction is off.
const Private = "private"

var privateTag = regexp.MustCompile(`(?i)<(/?)private\s*>`)

// WithoutPrivate returns s less what stands in <private> tags. It must come before s is cut or split.
func WithoutPrivate(s string, counts Counts) string { return new(Curtain).Strip(s, counts) }

// A Curtain is [WithoutPrivate] for a text that comes in parts, such as lines.
type Curtain struct{ depth int }

// Strip returns the next part less what is private. Tags may nest, and one that is never closed
// hides all the rest. One that stands alone between backticks is only being talked about.
func (c *Curtain) Strip(s string, counts Counts) string {
	if c.depth == 0 && !strings.Contains(s, "<") {
		return s
	}
	var shown strings.Builder
	from := 0
	for _, at := range privateTag.FindAllStringSubmatchIndex(s, -1) {
		closes := at[3] > at[2]
		if c.depth == 0 && (closes || strings.HasSuffix(s[:at[0]], "`") && strings.HasPrefix(s[at[1]:], "`")) {
			continue
		}
		if c.depth == 0 {
			if shown.WriteString(s[from:at[0]]); counts != nil {
				counts[Private]++
			}
		}
		if c.depth++; closes {
			c.depth, from = c.depth-2, at[1]
		}
	}
	if c.depth > 0 {
		return shown.String()
	}
	if from == 0 {
		return s
	}
	return shown.String() + s[from:]
}
