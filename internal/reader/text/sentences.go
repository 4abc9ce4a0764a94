// Package text cuts text into sentences, passages and search terms.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rem-rag/remrag/memory"
)

const (
	// maxSentence bounds a sentence in bytes, so that text without punctuation
	// can still be embedded and quoted in pieces.
	maxSentence = 720
	// A passage grows until it has passageWords words, but not past maxPassage bytes.
	passageWords = 12
	maxPassage   = 900
)

// Sentences returns the sentences of s in order, without the space around
// them. A line break always ends one. A run of more than 720 bytes is cut at a
// clause or a word.
func Sentences(s string) []memory.Span {
	var spans []memory.Span
	start := 0
	for i := 0; i < len(s); {
		r, size := rune(s[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRuneInString(s[i:])
		}
		next := i + size
		switch r {
		case '\n', '\r', '\u0085', '\u2028', '\u2029':
			spans, start = appendSentence(spans, s, start, i), next
		case '。', '！', '？', '｡', '।', '॥', '؟', '۔', '።', '။', '។':
			next = skipClosers(s, next)
			spans, start = appendSentence(spans, s, start, next), next
		case '.', '!', '?', '…':
			next = skipClosers(s, next)
			if endsSentence(s[start:i], s[i:next], s[next:]) {
				spans, start = appendSentence(spans, s, start, next), next
			}
		}
		i = next
	}
	return appendSentence(spans, s, start, len(s))
}

// skipClosers moves past further end marks, closing quotes and brackets.
func skipClosers(s string, i int) int {
	for i < len(s) {
		r, size := utf8.DecodeRuneInString(s[i:])
		if !strings.ContainsRune(`.!?…。！？"')]*”’»」』）`, r) {
			break
		}
		i += size
	}
	return i
}

// endsSentence decides whether marks, between before and after, ends a sentence.
func endsSentence(before, marks, after string) bool {
	if r, _ := utf8.DecodeRuneInString(after); !unicode.IsSpace(r) {
		return false
	}
	following, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, " \t"))
	if marks != "." {
		// A quotation or an ellipsis may sit inside a sentence.
		return strings.Trim(marks, "!?") == "" || !unicode.IsLower(following)
	}
	space := strings.LastIndexAny(before, " \t(\"")
	word := before[space+1:]
	if len(word) > 6 {
		return true
	}
	switch strings.ToLower(word) {
	case "mr", "mrs", "ms", "mx", "dr", "prof", "st", "mt", "sgt", "capt", "lt", "rev", "vs", "e.g", "i.e", "cf", "approx":
		return false
	case "no", "nr", "fig", "vol", "p", "pp", "jan", "feb", "mar", "apr", "jun", "jul", "aug", "sep", "sept", "oct", "nov", "dec":
		return !unicode.IsDigit(following)
	case "etc", "inc", "ltd", "co", "corp", "jr", "sr", "ave", "rd", "dept", "a.m", "p.m", "u.s", "u.k", "ph.d", "oz", "lb", "lbs", "ft":
		return unicode.IsUpper(following)
	}
	if word != "" && len(word) <= 2 && strings.Trim(word, "0123456789") == "" {
		return strings.TrimSpace(before[:space+1]) != "" // not the number of a list item
	}
	return !isInitial(before[:space+1], word, after)
}

// isInitial tells "J. K. Rowling" and "John F. Kennedy" from "vitamin D."
func isInitial(before, word, after string) bool {
	if n := len(word); n >= 3 && word[n-2] == '.' && unicode.IsUpper(rune(word[n-1])) {
		return true
	}
	if len(word) != 1 || word == "I" || !unicode.IsUpper(rune(word[0])) {
		return false
	}
	if len(after) > 2 && unicode.IsUpper(rune(after[1])) && after[2] == '.' {
		return true
	}
	before = strings.TrimRight(before, " \t")
	previous := strings.TrimSpace(before[strings.LastIndexByte(before, ' ')+1:])
	first, _ := utf8.DecodeRuneInString(previous)
	return previous == "" || previous == "by" || unicode.IsUpper(first)
}

// appendSentence trims s[start:end] and appends it in pieces of bounded length.
func appendSentence(spans []memory.Span, s string, start, end int) []memory.Span {
	end = start + len(strings.TrimRightFunc(s[start:end], unicode.IsSpace))
	for {
		start = end - len(strings.TrimLeftFunc(s[start:end], unicode.IsSpace))
		if start == end {
			return spans
		}
		if end-start <= maxSentence {
			return append(spans, memory.Span{Start: start, End: end})
		}
		cut := start + cutPoint(s[start:end])
		piece := strings.TrimRightFunc(s[start:cut], unicode.IsSpace)
		spans, start = append(spans, memory.Span{Start: start, End: start + len(piece)}), cut
	}
}

// cutPoint picks where the first piece of an overlong sentence ends. Pieces are
// well under the bound, so that a small block can hold one.
func cutPoint(s string) int {
	const least, most = maxSentence / 6, maxSentence / 3
	for _, separator := range []string{"; ", ", ", "，", "、", " "} {
		if i := strings.LastIndex(s[least:most], separator); i >= 0 {
			return least + i + len(separator)
		}
	}
	cut := most
	for cut > most-utf8.UTFMax && !utf8.RuneStart(s[cut]) {
		cut--
	}
	return cut
}

// Passages groups the sentences of s into runs of about 12 words or more and at
// most 900 bytes. A short remainder joins the run before it.
func Passages(s string) []memory.Span {
	var passages []memory.Span
	words := passageWords // of the last passage
	for _, sentence := range Sentences(s) {
		last := len(passages) - 1
		if words < passageWords && sentence.End-passages[last].Start <= maxPassage {
			passages[last].End = sentence.End
		} else {
			passages, words = append(passages, sentence), 0
		}
		words += CountWords(s[sentence.Start:sentence.End])
	}
	if last := len(passages) - 1; last > 0 && words < passageWords/2 && passages[last].End-passages[last-1].Start <= maxPassage {
		passages[last-1].End = passages[last].End
		passages = passages[:last]
	}
	return passages
}

// CountWords estimates the number of words in s. In scripts without spaces, two
// characters count as one.
func CountWords(s string) int {
	halves, inWord := 0, false
	for _, r := range s {
		switch {
		case r <= ' ' || r > '~' && unicode.IsSpace(r):
			inWord = false
		case r > '~' && unspaced(r):
			halves++
			inWord = false
		case !inWord:
			halves += 2
			inWord = true
		}
	}
	return (halves + 1) / 2
}

// Clip shortens s to at most n code points, of which the last is then an ellipsis.
func Clip(s string, n int) string {
	if utf8.RuneCountInString(s) <= n {
		return s
	}
	return fmt.Sprintf("%.*s…", n-1, s)
}
