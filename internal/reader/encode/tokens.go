package encode

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/memory"
)

// maxWord bounds a word in bytes. Longer ones are hashes, URLs and the like.
const maxWord = 48

type token struct {
	memory.Span
	word   string // in lower case
	class  class
	verb   verbForm // how it would be inflected, if it were a verb
	listed bool     // it is a known verb
	name   bool     // it is capitalized as part of a name
	date   int      // for the class when, which of the message's dates
}

func (t token) number() bool { return t.class == noun && t.word[0]-'0' < 10 }

func isAlphanumeric(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// wordEnd returns the end of the word at i. Words keep inner marks, as in
// "sister-in-law", "node.js" and "O'Neill", and the signs of "C++" and "C#".
func wordEnd(s string, i int) int {
	for i < len(s) {
		r, size := utf8.DecodeRuneInString(s[i:])
		if !isAlphanumeric(r) {
			next, _ := utf8.DecodeRuneInString(s[i+size:])
			inner := strings.ContainsRune("-_./&@", r) && isAlphanumeric(next) || (r == '\'' || r == '’') && unicode.IsUpper(next) && s[i-1] == 'O'
			if !inner && (r != '+' && r != '#' || isAlphanumeric(next)) {
				break
			}
		}
		i += size
	}
	return i
}

// tokenize appends the tokens of one sentence of s. found holds the dates of s.
func tokenize(tokens []token, s string, sentence memory.Span, found []dates.Mention) []token {
	s = s[:sentence.End]
	date := 0
	for i := sentence.Start; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		for date < len(found) && found[date].End <= i {
			date++
		}
		t := token{Span: memory.Span{Start: i, End: i + size}, class: punctuation}
		switch {
		case unicode.IsSpace(r), r == '"', r == '“', r == '”', r == '*', r == '`':
			i += size
			continue
		case date < len(found) && found[date].Start <= i:
			t.End, t.class, t.date = min(found[date].End, len(s)), when, date
		case strings.HasPrefix(s[i:], "[redacted:"):
			t.End = wordEnd(s, i+len("[redacted:"))
		case isAlphanumeric(r):
			t = readWord(s, i)
			t.name = unicode.IsUpper(r) && t.word != "i" || t.class == noun && t.word != s[t.Start:t.End]
		case r == '\'' || r == '’':
			if len(tokens) == 0 || tokens[len(tokens)-1].End != i {
				i += size
				continue
			}
			t = readClitic(s, t.Span, &tokens[len(tokens)-1])
		default:
			t.word = s[i:t.End]
		}
		tokens = append(tokens, t)
		i = t.End
	}
	settle(tokens)
	return tokens
}

func readWord(s string, i int) token {
	t := token{Span: memory.Span{Start: i, End: wordEnd(s, i)}}
	if t.End-i > maxWord {
		t.class = punctuation
		return t
	}
	t.word = strings.ToLower(s[i:t.End])
	if oneOf(t.word, "dr mr mrs ms prof st") && strings.HasPrefix(s[t.End:], ".") {
		t.End++
	}
	if t.class = classes()[t.word]; t.class == noun || t.class == auxiliary {
		t.verb, t.listed = inflect(t.word)
	}
	if t.class == noun && len(t.word) > 7 && strings.HasSuffix(t.word, "ly") && s[i] == t.word[0] && !oneOf(t.word, "assembly butterfly dragonfly monopoly friendly") {
		t.class = adverb
	}
	return t
}

// readClitic reads what follows the apostrophe at mark. For "n't" it also takes
// the "n" off the word before.
func readClitic(s string, mark memory.Span, before *token) token {
	t := token{Span: mark, class: punctuation}
	for t.End < len(s) && (s[t.End]|0x20)-'a' < 26 {
		t.End++
	}
	t.word = "'" + strings.ToLower(s[mark.End:t.End])
	switch {
	case t.word == "'t" && strings.HasSuffix(before.word, "n"):
		t.class = negation
		if before.word == "won" {
			before.word = "will"
		} else if before.word != "can" {
			before.word = strings.TrimSuffix(before.word, "n")
		}
		before.class = classes()[before.word]
		before.verb, before.listed = inflect(before.word)
		if before.word == "" {
			before.class = punctuation
		}
	case t.word == "'s", t.word == "'" && strings.HasSuffix(before.word, "s"):
		t.class = apostropheS
	case classes()[t.word] != noun:
		t.class = classes()[t.word]
	}
	return t
}

// settle decides what only a token's neighbours can: whether a capital marks a
// name, and whether "'s" means "is".
func settle(tokens []token) {
	capitals, words := 0, 0
	for _, t := range tokens {
		if t.class != noun && t.class != punctuation && t.class != when && t.word != "i" && !strings.HasPrefix(t.word, "'") {
			if words++; t.name {
				capitals++
			}
		}
	}
	shouting := words >= 2 && capitals == words
	for i := range tokens {
		t, before, next := &tokens[i], at(tokens, i-1), at(tokens, i+1)
		opens := before.class == punctuation && before.word != "," && before.word != "(" && before.word != "&"
		switch {
		case t.class == apostropheS:
			if before.class != noun || next.class != noun && next.class != greeting || next.listed && next.verb.form >= past && at(tokens, i+2).class != noun {
				t.class = be
			}
		case t.class == greeting && i > 0 && before.class != punctuation && before.class != greeting && t.word != "thank" && t.word != "thanks":
			t.class, t.name = noun, t.name && !shouting // "a great book"
		case !t.name:
		case shouting, strings.HasSuffix(singular(t.word), "day") && oneOf(strings.TrimSuffix(singular(t.word), "day"), "mon tues wednes thurs fri satur sun"):
			t.name = false
		case t.class == modal && !opens && (t.word == "will" || t.word == "may"):
			t.class = noun
		case t.class != noun:
			t.name = false
		case opens:
			t.name = opensWithName(*t, next)
		}
	}
}

// opensWithName decides whether the capital that starts a sentence is a name's.
func opensWithName(t, next token) bool {
	if _, person := roleOf(t.word); person && !next.name || t.word == memory.UserName {
		return false
	}
	if t.listed && next.class != apostropheS {
		return false
	}
	switch next.class {
	case be, auxiliary, modal, apostropheS, adverb, negation:
		return true
	case noun:
		return next.name || next.number() || next.verb.form == third || next.verb.form == past
	}
	return next.word == "and" || next.word == "(" || next.word == "," && !strings.HasSuffix(t.word, "ly")
}

// at returns token i, or a full stop beyond either end.
func at(tokens []token, i int) token {
	if i < 0 || i >= len(tokens) {
		return token{class: punctuation, word: "."}
	}
	return tokens[i]
}

// guessNames marks the names in a sentence without capitals, where their place
// gives them away: "my sister ilse", "married to tomas", "marin is my dentist".
func guessNames(tokens []token) {
	isRole := func(i int) bool {
		_, person := roleOf(at(tokens, i).word)
		return person && (at(tokens, i-1).class == possessive || at(tokens, i-1).class == apostropheS)
	}
	for i, t := range tokens {
		before, next := at(tokens, i-1), at(tokens, i+1)
		if _, person := roleOf(t.word); t.class != noun || t.listed || t.number() || t.verb.form >= past || person || next.class == noun && !next.listed {
			continue
		}
		tokens[i].name = isRole(i-1) && t.verb.form != third || oneOf(before.word, "named married") ||
			before.word == "to" && at(tokens, i-2).word == "married" || before.word == "called" && at(tokens, i-2).class != pronoun ||
			before.class == be && at(tokens, i-2).word == "name" || next.class == be && isRole(i+3) || next.class == apostropheS && isRole(i+2) && before.class != determiner
	}
}
