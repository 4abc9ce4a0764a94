package retrieval

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/rem-rag/remrag/internal/reader/text"
)

// A speaker is someone whose messages are in the index.
type speaker struct {
	name     string
	words    []string // of the name
	messages int
}

// A naming is a place where a query names a speaker.
type naming struct {
	speaker    string
	start, end int
}

// namings returns where a query names speakers, by any part of their names.
// Where people share a part, the longest match wins, or else all of them.
func (x *Index) namings(query string) []naming {
	if len(x.speakers) == 0 {
		return nil
	}
	var found []naming
	tokens := tokensOf(query)
	// Capitals tell Bill from a bill, if the query or the name has any to go by.
	cased := strings.ContainsFunc(query[min(1, len(query)):], func(r rune) bool { return r != 'I' && unicode.IsUpper(r) })
	speakers := slices.SortedFunc(maps.Values(x.speakers), func(a, b *speaker) int { return strings.Compare(a.name, b.name) })
	for i := 0; i < len(tokens); i++ {
		first, longest := len(found), 1
		for _, speaker := range speakers {
			name, n := speaker.name, 0
			for i+n < len(tokens) && slices.Contains(speaker.words, tokens[i+n].word) {
				n++
			}
			lower := !tokens[i].capital && name != strings.ToLower(name)
			if n < longest || n == 1 && (lower && cased || text.IsStopword(tokens[i].word) && (i == 0 || !tokens[i].capital)) {
				continue
			}
			if n > longest {
				found, longest = found[:first], n
			}
			found = append(found, naming{name, tokens[i].start, tokens[i+n-1].end})
		}
		i += longest - 1
	}
	return found
}

type token struct {
	word       string
	start, end int
	capital    bool
}

func tokensOf(s string) []token {
	var tokens []token
	end := 0
	for field := range strings.FieldsFuncSeq(s, func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N) }) {
		start := end + strings.Index(s[end:], field)
		end = start + len(field)
		for _, w := range text.Words(field) {
			tokens = append(tokens, token{w, start, end, !unicode.IsLower([]rune(field)[0])})
		}
	}
	return tokens
}

// EmbeddingText returns what to embed for a query. People speak of themselves
// as "I", so a question about a speaker is put as they would put it: "Ana's dog"
// becomes "my dog". Left in, the name would draw every greeting that holds it.
func (x *Index) EmbeddingText(query string) string {
	namings := x.namings(firstBytes(query, maxQueryBytes))
	var b strings.Builder
	done := 0
	for _, n := range namings {
		if n.start < done || !isSpaced(query[n.start:n.end]) {
			continue
		}
		pronoun, possessive := "I", "my"
		if n.speaker != namings[0].speaker {
			pronoun, possessive = "you", "your"
		}
		b.WriteString(query[done:n.start])
		done = n.end
		for _, ending := range [...]string{"'s", "’s", "' ", "’ "} {
			if strings.HasPrefix(query[n.end:], ending) {
				pronoun, done = possessive, n.end+len(strings.TrimSpace(ending))
			}
		}
		b.WriteString(pronoun)
	}
	rewritten := b.String() + query[done:]
	if done == 0 || len(text.ContentTerms(rewritten)) == 0 {
		return query
	}
	return rewritten
}

// isSpaced reports whether s is whole words, not a run of a script without spaces.
func isSpaced(s string) bool {
	return len(text.Words(s)) <= len(strings.Fields(s))+strings.Count(s, "-")
}
