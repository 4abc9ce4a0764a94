package claims

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rem-rag/remrag/memory"
)

// A word is a token of a sentence, in lower case and with contractions spelt
// out. A pause (comma, colon, dash, bracket) is the word ",".
type word struct {
	memory.Span
	text   string
	name   bool // capitalized, but not by the start of a sentence
	quoted bool
}

func (w word) number() bool { return strings.ContainsAny(w.text, "0123456789") || in("number", w.text) }

// scan cuts the sentence at span of s into words.
func scan(s string, span memory.Span) []word {
	words := make([]word, 0, (span.End-span.Start)/4+2)
	quoted := false
	for i := span.Start; i < span.End; {
		r, size := utf8.DecodeRuneInString(s[i:span.End])
		end := i + size
		switch {
		case isLetter(r):
			end = i + wordLength(s[i:span.End])
			w := word{Span: memory.Span{Start: i, End: end}, quoted: quoted}
			w.name = unicode.IsUpper(r) && len(words) > 0 && s[i:end] != "I"
			words = appendSpelt(words, w, strings.ReplaceAll(strings.ToLower(s[i:end]), "’", "'"))
		case r == '"' || r == '“' || r == '”':
			quoted = r == '“' || r == '"' && !quoted
		case r == ';':
			words = append(words, word{Span: memory.Span{Start: i, End: end}, text: ";", quoted: quoted})
		case strings.ContainsRune(",:()—–", r) || r == '-' && end < span.End && s[end] == ' ':
			words = append(words, word{Span: memory.Span{Start: i, End: end}, text: ",", quoted: quoted})
		}
		i = end
	}
	// A capital that opens a sentence marks a name only before "'s" or "and I".
	if len(words) > 2 && !in("kin", words[0].text) && (words[1].text == "'s" || words[1].text == "and" && words[2].text == "i") {
		first, _ := utf8.DecodeRuneInString(s[words[0].Start:])
		words[0].name = unicode.IsUpper(first)
	}
	// Or before a verb that no bare common noun would take: "Pavel looks after...".
	if len(words) > 2 && isTerm(words[0]) && !strings.HasSuffix(words[0].text, "s") && !in("kin", words[0].text) &&
		(in("personal", words[1].text) || words[1].name && in("personal", words[2].text) || words[1].text == "now" && in("personal", words[2].text)) {
		first, _ := utf8.DecodeRuneInString(s[words[0].Start:])
		words[0].name = unicode.IsUpper(first)
	}
	return words
}

func isLetter(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r) }

// wordLength measures the word that s starts with. It keeps "don't", "1,200",
// "9:30" and "3.11" whole.
func wordLength(s string) int {
	var previous rune
	for i, r := range s {
		if !isLetter(r) {
			_, size := utf8.DecodeRuneInString(s[i:])
			next, _ := utf8.DecodeRuneInString(s[i+size:])
			clitic := (r == '\'' || r == '’') && unicode.IsLetter(next)
			digits := strings.ContainsRune(",.:", r) && unicode.IsDigit(previous) && unicode.IsDigit(next)
			if !clitic && !digits {
				return i
			}
		}
		previous = r
	}
	return len(s)
}

func appendSpelt(words []word, w word, text string) []word {
	first, second := spell(text)
	w.text, w.name = first, w.name && first != "i"
	words = append(words, w)
	if second != "" {
		w.text, w.name = second, false
		words = append(words, w)
	}
	return words
}

// spell expands a contraction, with or without its apostrophe.
func spell(s string) (first, second string) {
	switch s {
	case "im":
		return "i", "am"
	case "ive":
		return "i", "have"
	case "weve":
		return "we", "have"
	case "can't", "cant", "cannot":
		return "can", "not"
	case "won't", "wont":
		return "will", "not"
	case "dont", "doesnt", "didnt", "isnt", "arent", "wasnt", "havent", "hasnt", "wouldnt", "shouldnt":
		return s[:len(s)-2], "not"
	case "let's", "lets":
		return "let", "us"
	case "thats", "whats":
		return s[:len(s)-1], "is"
	case "gonna":
		return "going", "to"
	case "wanna":
		return "want", "to"
	case "pls", "plz":
		return "please", ""
	case "anymore":
		return "any", "more"
	case "u":
		return "you", ""
	}
	base, ending, ok := strings.Cut(s, "'")
	if !ok {
		return s, ""
	}
	switch ending {
	case "t":
		return strings.TrimSuffix(base, "n"), "not"
	case "m":
		return base, "am"
	case "re":
		return base, "are"
	case "ve":
		return base, "have"
	case "ll":
		return base, "will"
	case "d":
		return base, "would"
	case "s":
		if in("contracts", base) {
			return base, "is"
		}
		return base, "'s"
	}
	return base + ending, ""
}

// asFirstPerson rewrites a note about the user ("The user prefers tea",
// "Prefers tea") as the user would say it.
func asFirstPerson(words []word, names ...string) []word {
	isUser := func(w word) bool {
		for _, name := range names {
			if strings.EqualFold(name, w.text) {
				return true
			}
		}
		return w.text == "user" || w.text == "customer" || w.text == "client"
	}
	out := make([]word, 0, len(words)+1)
	conjugate := false
	for i := 0; i < len(words); i++ {
		w := words[i]
		switch {
		case w.text == "the" && i+1 < len(words) && isUser(words[i+1]):
			words[i+1].Start = w.Start
			continue
		case isUser(w) && i+1 < len(words) && words[i+1].text == "'s":
			w.text, w.name = "my", false
			i++
		case isUser(w) || i == 0 && (w.text == "he" || w.text == "she" || w.text == "they"):
			w.text, w.name, conjugate = "i", false, true
		case w.text == "their" || w.text == "his" || w.text == "her":
			w.text = "my"
		case i == 0 && w.text != plainVerb(w.text) && in("habit", plainVerb(w.text)):
			out = append(out, word{Span: memory.Span{Start: w.Start, End: w.Start}, text: "i"})
			w.text = plainVerb(w.text)
		case conjugate && !isAdverb(w.text):
			w.text, conjugate = plainVerb(w.text), false
		}
		out = append(out, w)
	}
	return out
}

// plainVerb turns a verb of the third person into the first.
func plainVerb(s string) string {
	switch {
	case s == "is" || s == "are":
		return "am"
	case s == "has":
		return "have"
	case s == "was" || strings.HasSuffix(s, "ss"):
		return s
	case strings.HasSuffix(s, "ies") && len(s) > 4:
		return s[:len(s)-3] + "y"
	case strings.HasSuffix(s, "oes") || strings.HasSuffix(s, "ches") || strings.HasSuffix(s, "shes"):
		return s[:len(s)-2]
	}
	return strings.TrimSuffix(s, "s")
}

func isAdverb(s string) bool {
	return in("adverb", s) || len(s) > 5 && strings.HasSuffix(s, "ly") && !in("notadverb", s)
}

func isPast(s string) bool {
	return in("pastverb", s) || len(s) > 4 && strings.HasSuffix(s, "ed") && !strings.HasSuffix(s, "eed")
}
