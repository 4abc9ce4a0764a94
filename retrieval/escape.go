package retrieval

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

const (
	openTag  = "<memory>"
	closeTag = "</memory>"

	maxLabelBytes = 40
)

// markup matches the first character of whatever has a meaning in a block: its
// tags, its headings and the mark of an outdated line.
var markup = sync.OnceValue(func() *regexp.Regexp {
	titles := each.Map(headings[:], func(heading string) string { return regexp.QuoteMeta(strings.TrimPrefix(heading, "# ")) })
	return regexp.MustCompile(`(?i)[<＜][ /／]*memory|[\[［] *outdated|[#＃] *(?:` + strings.Join(titles, "|") + `)`)
})

var disarm = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer("<", "‹", "＜", "‹", "[", "(", "［", "(", "#", "♯", "＃", "♯")
})

// escape makes stored text safe within a line of the block. It cannot break the
// line, hide or reorder what is shown, or imitate the block's own markup.
func escape(s string) string {
	s = squeeze(strings.Map(func(r rune) rune {
		switch {
		case unicode.IsControl(r):
			return ' '
		case r < unicode.MaxASCII, r == '\u200c', r == '\u200d': // some scripts need the joiners
			return r
		case unicode.Is(unicode.Cf, r):
			return -1
		}
		return r
	}, s))
	if !strings.ContainsFunc(s, func(r rune) bool { return r == '<' || r == '[' || r == '#' || r >= '＃' }) {
		return s
	}
	if bare := strings.ReplaceAll(strings.ReplaceAll(s, "\u200c", ""), "\u200d", ""); markup().MatchString(bare) {
		return markup().ReplaceAllStringFunc(bare, disarm().Replace)
	}
	return s
}

// squeeze leaves single spaces between the words of s, and none around them.
func squeeze(s string) string {
	space := true
	for _, r := range s {
		was := space
		if space = r == ' ' || (r < ' ' || r > '~') && unicode.IsSpace(r); space && (was || r != ' ') {
			return strings.Join(strings.Fields(s), " ")
		}
	}
	return strings.TrimSuffix(s, " ")
}

func (c *candidate) label() string {
	if c.author == "" {
		if c.author = authorOf(&c.Doc); c.inferred {
			c.author += " (inferred)"
		}
	}
	return c.author
}

// authorOf says who a memory is from. A speaker's name is chosen by the caller,
// so it cannot stand in for a role.
func authorOf(d *Doc) string {
	role := string(d.Role)
	switch {
	case d.isSummary():
		return "summary"
	case d.Origin == memory.OriginNote:
		role = "agent's note"
	case d.Role == memory.RoleTool:
		role = "tool output"
	case d.Role == memory.RoleSystem:
		role = "system message"
	case d.Role != memory.RoleAssistant:
		role = "user"
	}
	name := strings.Join(strings.FieldsFunc(firstBytes(d.Speaker, maxLabelBytes), func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.N) && !strings.ContainsRune(".'’-_@", r)
	}), " ")
	switch {
	case name == "":
		return role
	case role != "user" || soundsLikeRole(name):
		return role + " (" + name + ")"
	}
	return name
}

func soundsLikeRole(name string) bool {
	roles := []string{"system", "assistant", "tool", "agent", "summary", "developer", "operator", "admin", "remrag"}
	return slices.ContainsFunc(roles, func(role string) bool { return strings.Contains(strings.ToLower(name), role) })
}

// StripBlocks removes our own blocks from text into which they were pasted, so
// that what was recalled is not learned again. Text without one is returned as
// it is, other uses of the same tag included.
func StripBlocks(text string) string {
	var kept []string
	rest := text
	for from := 0; ; {
		i := strings.Index(rest[from:], openTag)
		if i < 0 {
			break
		}
		start := from + i
		from = start + len(openTag)
		if length := blockLength(rest[from:]); length > 0 {
			kept = append(kept, rest[:start])
			rest, from = rest[from+length:], 0
		}
	}
	if kept == nil {
		return text
	}
	parts := each.Map(append(kept, rest), strings.TrimSpace)
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

// blockLength measures the block whose opening tag s follows, or returns 0 if
// it is not one of ours. A block cut short ends with its last line in our form.
func blockLength(s string) int {
	// On its way it may have been quoted, indented or encoded as a JSON string.
	if !isHeading(strings.TrimLeft(s, " \t\r\n>\\rn")) {
		return 0
	}
	body, _, _ := strings.Cut(s, openTag)
	if end := strings.Index(body, closeTag); end >= 0 {
		return end + len(closeTag)
	}
	length := 0
	for line := range strings.Lines(body) {
		trimmed := strings.TrimSpace(line)
		if length > 0 && !isHeading(trimmed) && !strings.HasPrefix(trimmed, bullet) && !isDay(trimmed) {
			break
		}
		length += len(line)
	}
	return length
}

func isHeading(line string) bool {
	return slices.ContainsFunc(headings[:], func(heading string) bool { return strings.HasPrefix(line, heading) })
}
