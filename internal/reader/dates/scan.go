package dates

import "unicode/utf8"

type kind uint8

const (
	other   kind = iota
	stop         // the end of a sentence
	comma        // ,
	dash         // - and the en dash
	slash        // /
	dot          // a full stop that may be part of a date
	number       // value is the number
	ordinal      // "3rd", "first"
	count        // "three", "a"
	vague        // "few", "couple"; value is a typical number
	shift        // "last", "this", "next"; value is -1, 0 or 1
	rolling      // "past", "coming"; value is -1 or 1
	part         // "early", "mid", "end"; value is the third, from 0
	daytime      // "morning", "night"
	half
	ago
	talk // "conversation"
	the
	of
	in
	on
	from
	between
	since
	and
	to
	before
	after
	now
	every
	during   // another word that introduces a time
	pastWord // "did", "was"
	willWord // "will", "planning"

	// No phrase is a date without one of the kinds from here on, or a year.
	nearDay // "yesterday"; value is the distance in days
	unit    // value is a length
	weekday // value counts from Monday, 0
	month   // value counts from January, 1
	season  // value is its first month
	quarter // "Q1"; value counts from 1
)

type token struct {
	start, end int
	value      int
	kind       kind
}

func (t token) isYear() bool {
	return t.kind == number && t.end-t.start == 4 && t.value >= 1900 && t.value < 2200
}

var marks = map[rune]kind{',': comma, '-': dash, '–': dash, '/': slash, '.': dot, '!': stop, '?': stop, '\n': stop, ';': stop}

// scan appends text's tokens, and reports whether any could be part of a date.
func scan(text string, tokens []token) ([]token, bool) {
	dated := false
	for i := 0; i < len(text); {
		t := token{start: i, end: i + 1}
		switch c := text[i]; {
		case c == ' ' || c == '\t' || c == '\r':
			i++
			continue
		case isAlphanumeric(c):
			for t.end < len(text) && isAlphanumeric(text[t.end]) {
				t.end++
			}
			t.kind, t.value = classify(text[i:t.end])
			dated = dated || t.kind >= nearDay || t.isYear() || t.kind == daytime || t.kind == ordinal && isDigit(c)
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRuneInString(text[i:])
			t.end = i + size
			t.kind = marks[r]
		default:
			t.kind = marks[rune(c)]
		}
		tokens = compound(append(tokens, t))
		i = t.end
	}
	return tokens, dated
}

// compound makes one token of a "twenty-fifth" or "thirty one" that ends the list.
func compound(tokens []token) []token {
	last, i := tokens[len(tokens)-1], len(tokens)-2
	if last.kind != count && last.kind != ordinal || last.value > 9 || last.end-last.start < len("one") {
		return tokens
	}
	if i > 0 && tokens[i].kind == dash {
		i--
	}
	if i < 0 || tokens[i].kind != count || tokens[i].value != 20 && tokens[i].value != 30 {
		return tokens
	}
	return append(tokens[:i], token{tokens[i].start, last.end, tokens[i].value + last.value, last.kind})
}

func isDigit(c byte) bool { return c-'0' < 10 }

func isAlphanumeric(c byte) bool { return isDigit(c) || (c|0x20)-'a' < 26 }

func classify(word string) (kind, int) {
	var lower [13]byte
	if len(word) > len(lower) {
		return other, 0
	}
	for i := range len(word) {
		lower[i] = word[i] | 0x20 // digits have this bit already
	}
	digits, value := 0, 0
	for digits < min(len(word), 4) && isDigit(word[digits]) {
		value = value*10 + int(word[digits]-'0')
		digits++
	}
	if digits == 0 {
		known := lexicon[string(lower[:len(word)])]
		return known.kind, known.value
	}
	switch suffix := lower[digits:len(word)]; {
	case len(suffix) == 0:
		return number, value
	case digits == 2 && len(suffix) == 3 && suffix[0] == 't' && isDigit(suffix[1]):
		return number, value // the day and hour of "2024-03-01T09:00"
	case string(suffix) == "st", string(suffix) == "nd", string(suffix) == "rd", string(suffix) == "th":
		return ordinal, value
	}
	return other, 0
}
