package dates

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// Each line is a language, a phrase and its English, in which # is a number and @ a year.
// A number's English is its digits, and "-" marks what only looks like a date. tools/cldr_dates.py writes it.
//
//go:embed cldr.txt
var cldr string

// A phrasing is a node in the tree of phrases, whose edges are the keys of their words.
type phrasing struct {
	next     map[string]*phrasing
	meanings []meaning
}

type meaning struct {
	language          text.Language
	spelling, english string
}

var phrasings = sync.OnceValues(func() (root *phrasing, numbers map[string]string) {
	root, numbers = &phrasing{}, map[string]string{}
	for line := range strings.Lines(cldr) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		if len(fields) < 3 {
			continue
		}
		words := wordsOf(fields[1])
		if isDigit(fields[2][0]) && len(fields[2]) <= 2 {
			if len(words) == 1 {
				numbers[words[0].key] = fields[2]
			}
			continue
		}
		node := root
		for _, w := range words {
			if node.next == nil {
				node.next = map[string]*phrasing{}
			}
			if node.next[w.key] == nil {
				node.next[w.key] = &phrasing{}
			}
			node = node.next[w.key]
		}
		node.meanings = append(node.meanings, meaning{text.Language(fields[0]), fields[1], fields[2]})
	}
	return root, numbers
})

// A word is a run of letters, a run of digits, or one character of a script in which words run together.
type word struct {
	memory.Span
	key string
}

func standsAlone(r rune) bool {
	return r == '#' || r == '@' || r >= 0x1100 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul)
}

func wordsOf(s string) (words []word) {
	for i := 0; i < len(s); {
		first, size := utf8.DecodeRuneInString(s[i:])
		end := i + size
		switch {
		case standsAlone(first):
			words = append(words, word{memory.Span{Start: i, End: end}, s[i:end]})
		case unicode.IsDigit(first) || unicode.IsLetter(first):
			end = len(s) - len(strings.TrimLeftFunc(s[end:], func(r rune) bool {
				return unicode.IsDigit(r) == unicode.IsDigit(first) && (unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)) && !standsAlone(r)
			}))
			words = append(words, word{memory.Span{Start: i, End: end}, text.Uninflected(s[i:end])})
		}
		i = end
	}
	return words
}

// A translation is a phrase of a text, in English.
type translation struct {
	memory.Span
	english string
}

// translate finds the phrases of other languages than English that name a date.
func translate(s string, direction int) (found []translation) {
	if text.PlainlyEnglish(s) {
		return nil
	}
	root, numbers := phrasings()
	words := wordsOf(s)
	for i := 0; i < len(words); i++ {
		node, n, values := root.longest(words[i:], numbers)
		// A phrase does not start inside a Korean word, or inside a numeral.
		before, _ := utf8.DecodeLastRuneInString(s[:words[i].Start])
		if node == nil || unicode.Is(unicode.Hangul, before) || numbers[string(before)] != "" && numbers[words[i].key] != "" {
			continue
		}
		span := memory.Span{Start: words[i].Start, End: words[i+n-1].End}
		meanings := slices.DeleteFunc(slices.Clone(node.meanings), func(m meaning) bool { return !m.fits(s, span, direction) })
		if len(meanings) == 0 || slices.ContainsFunc(meanings, func(m meaning) bool { return m.english != meanings[0].english }) {
			continue
		}
		english := meanings[0].english
		for placeholder, value := range values {
			english = strings.Replace(english, placeholder, value, 1)
		}
		found, i = append(found, translation{span, english}), i+n-1
	}
	return found
}

// longest returns the longest phrase that words start with, its length, and the values of its # and @.
func (p *phrasing) longest(words []word, numbers map[string]string) (best *phrasing, length int, values map[string]string) {
	if len(p.meanings) > 0 {
		best, values = p, map[string]string{}
	}
	if len(words) == 0 {
		return best, 0, values
	}
	key := words[0].key
	follow := func(edge, value string) {
		if p.next[edge] == nil {
			return
		}
		if node, n, more := p.next[edge].longest(words[1:], numbers); node != nil && n+1 > length {
			if best, length, values = node, n+1, more; value != "" {
				values[edge] = value
			}
		}
	}
	if key != "#" && key != "@" {
		follow(key, "")
	}
	if _, err := strconv.Atoi(key); isDigit(key[0]) && err == nil && len(key) == len("2000") {
		follow("@", key)
	} else if isDigit(key[0]) && err == nil {
		follow("#", key)
	} else if numbers[key] != "" {
		follow("#", numbers[key])
	}
	return best, length, values
}

// fits reports whether the phrase at span has this meaning in s.
func (m meaning) fits(s string, span memory.Span, direction int) bool {
	// Hindi has one word for yesterday and tomorrow, and only the direction can tell.
	if m.language == "hi" && (direction < 0 && (m.english == "tomorrow" || m.english == "in 2 days") || direction > 0 && (m.english == "yesterday" || m.english == "2 days ago")) {
		return false
	}
	said, before := s[span.Start:span.End], strings.TrimRight(s[:span.Start], " ")
	names := strings.FieldsFunc(m.spelling, func(r rune) bool { return !unicode.IsLetter(r) && r != '-' })
	first, _ := utf8.DecodeRuneInString(said)
	if len(names) != 1 || !strings.ContainsFunc(m.spelling, unicode.IsLower) {
		return true
	}
	// One word of an alphabet may be a name, another word in another case, or a word of another language, as "hier" is.
	last, _ := utf8.DecodeLastRuneInString(before)
	if unicode.IsUpper(first) && unicode.IsLetter(last) && m.spelling == strings.ToLower(m.spelling) {
		return false
	}
	if m.language == "ru" {
		preposition := before[strings.LastIndexByte(before, ' ')+1:]
		return strings.EqualFold(said, m.spelling) || names[0] != m.spelling || utf8.RuneCountInString(preposition) == 1
	}
	// The guess at a language is often a near miss, so a word that few languages share needs only not to be English.
	const distinctLetters = 5
	switch language := text.LanguageOf(s); {
	case language == m.language:
		return true
	case slices.Contains([]string{"yesterday", "today", "tomorrow"}, m.english):
		return language != text.English && language != "de"
	default:
		return language.Foreign() && len(names[0]) >= distinctLetters && strings.Contains(strings.ToLower(said), strings.ToLower(names[0]))
	}
}
