package reader

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const (
	// Of a longer message, only this much of its start and of its end is read.
	headBytes, tailBytes = 24 << 10, 8 << 10
	// replyBytes is the longest assistant's turn that is read. Longer ones are
	// essays and drafts, whose "I" is seldom the assistant.
	replyBytes = 700
)

// prose returns the sentences of m that are for a reader to read.
func prose(m memory.Message) []memory.Span {
	if m.Origin == "" && (m.Role == memory.RoleTool || m.Role == memory.RoleSystem || m.Role == memory.RoleAssistant && len(m.Text) > replyBytes) {
		return nil
	}
	s := WithoutBlocks(m.Text)
	var spans []memory.Span
	fenced, quoting, read := false, false, 0
	for _, span := range text.Sentences(s) {
		sentence := Words(s, span)
		if read == 0 || strings.Contains(s[read:span.Start], "\n") {
			quoting = strings.HasPrefix(sentence, ">")
		}
		read = span.End
		fences := strings.Count(sentence, "```")
		if !fenced && !quoting && fences == 0 && !looksLikeCode(sentence) && (span.End <= headBytes || span.Start >= len(s)-tailBytes) {
			spans = append(spans, span)
		}
		fenced = fenced != (fences%2 == 1)
	}
	return spans
}

func looksLikeCode(s string) bool {
	symbols := 0
	for i := range len(s) {
		if strings.IndexByte("{}[]=<>|\\", s[i]) >= 0 {
			symbols++
		}
	}
	symbols -= strings.Count(s, "->") + 2*strings.Count(s, "=>") // arrows join the steps of a procedure
	return symbols > 2 && symbols*16 > len(s) || s[0] == '[' && s[len(s)-1] == ']'
}

// ownBlock matches remrag's block, however it was wrapped or escaped: from tag to
// tag, or else one of its headings with the lines that are in its form.
var ownBlock = regexp.MustCompile(`(?s:(?:<|&lt;|\\u003[cC])memory(?:>|&gt;|\\u003[eE]).*?\\?/memory(?:>|&gt;|\\u003[eE]))|` +
	`(?:The user\S{1,6}s needs and requests|Steps that worked before|Recalled, newest first|# This session|# About the user|# [A-Z][a-z ]+ in this project).*` +
	`(?:\s*\n[^\pL\d\n]*(?:\d{4}-\d\d-\d\d|[-*•] .*:|\[outdated).*)*`)

// WithoutBlocks blanks out every copy of the block, and leaves all else in its place.
func WithoutBlocks(s string) string {
	// A query asks this of every candidate, and a sign that starts with a rare byte is quick to look for.
	has := func(sign string) bool { return strings.Contains(s, sign) }
	likely := has("/memory") || has("Steps that worked") || has("Recalled, newest") || has("The user") && has("needs and requests") ||
		has("# ") && slices.ContainsFunc([]string{"# This session", "# About the user", " in this project"}, has)
	if !likely {
		return s
	}
	return ownBlock.ReplaceAllStringFunc(s, func(block string) string { return strings.Repeat("\n", len(block)) })
}
