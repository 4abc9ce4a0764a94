package text

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/abadojack/whatlanggo"
	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/arabic"
	"github.com/blevesearch/snowballstem/dutch"
	"github.com/blevesearch/snowballstem/finnish"
	"github.com/blevesearch/snowballstem/french"
	"github.com/blevesearch/snowballstem/german"
	"github.com/blevesearch/snowballstem/hungarian"
	"github.com/blevesearch/snowballstem/italian"
	"github.com/blevesearch/snowballstem/portuguese"
	"github.com/blevesearch/snowballstem/russian"
	"github.com/blevesearch/snowballstem/spanish"
	"github.com/blevesearch/snowballstem/swedish"
	"github.com/blevesearch/snowballstem/tamil"
	"github.com/blevesearch/snowballstem/turkish"

	"github.com/rem-rag/remrag/internal/each"
)

// A Language is an ISO 639-1 code.
type Language string

// English is the one language that [Stem] and [IsStopword] know.
const English Language = "en"

var stemmers = map[Language]func(*snowballstem.Env) bool{
	"ar": arabic.Stem, "de": german.Stem, "es": spanish.Stem, "fi": finnish.Stem, "fr": french.Stem, "hu": hungarian.Stem, "it": italian.Stem,
	"nl": dutch.Stem, "pt": portuguese.Stem, "ru": russian.Stem, "sv": swedish.Stem, "ta": tamil.Stem, "tr": turkish.Stem,
}

// Stemmed lists the languages that [NativeStems] serves.
var Stemmed = slices.Sorted(maps.Keys(stemmers))

// candidates are the languages that are told apart where they share a script. Any other passes for the nearest of them.
var candidates = whatlanggo.Options{Whitelist: each.Set([]whatlanggo.Lang{
	whatlanggo.Eng, whatlanggo.Deu, whatlanggo.Spa, whatlanggo.Fin, whatlanggo.Fra, whatlanggo.Hun, whatlanggo.Ita, whatlanggo.Nld, whatlanggo.Por,
	whatlanggo.Swe, whatlanggo.Tur, whatlanggo.Pol, whatlanggo.Ind, whatlanggo.Vie, whatlanggo.Rus, whatlanggo.Arb, whatlanggo.Hin, whatlanggo.Heb, whatlanggo.Amh,
})}

// A language is told by a text's first tellingBytes.
const tellingBytes = 300

// LanguageOf guesses a text's language. It returns "" for a few words without accents, which could be of any.
func LanguageOf(s string) Language {
	const leastWords = 4
	s = s[:min(len(s), tellingBytes)]
	switch {
	case PlainlyEnglish(s):
		return English
	case !strings.ContainsFunc(s, isForeignLetter) && CountWords(s) < leastWords:
		return ""
	}
	return Language(whatlanggo.DetectLangWithOptions(s, candidates).Iso6391())
}

// PlainlyEnglish is a quick test that most English passes, and little else.
func PlainlyEnglish(s string) bool {
	s = s[:min(len(s), tellingBytes)]
	if strings.ContainsFunc(s, isForeignLetter) {
		return false
	}
	words, weight := 0, 0
	EachWord(s, func(word []byte) {
		if words++; IsStopword(string(word)) {
			weight += min(len(word), 3) // short ones are words of other languages too
		}
	})
	return weight >= 3 && 2*weight >= words
}

func isForeignLetter(r rune) bool { return r >= utf8.RuneSelf && unicode.IsLetter(r) }

// Foreign reports whether l is known, and not English.
func (l Language) Foreign() bool { return l != "" && l != English }

func isASCII(s string) bool { return utf8.RuneCountInString(s) == len(s) }

func letterRuns(s string) iter.Seq[string] {
	return strings.FieldsFuncSeq(s, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) })
}

// NativeStems yields each word of s as [Terms] gives it, with a second term: l's [Language.Term] and the word's stem in l.
// A guess at a language is often wrong, so these terms stand beside the usual ones, and never in their place.
func NativeStems(s string, l Language) iter.Seq2[string, string] {
	return func(yield func(usual, native string) bool) {
		stem := stemmers[l]
		for word := range letterRuns(s) {
			if stem == nil || len(word) > maxWord {
				continue
			}
			env := snowballstem.NewEnv(strings.ToLower(word)) // the stemmers need the accents
			stem(env)
			if !yield(Stem(fold(word)), l.Term()+fold(env.Current())) {
				return
			}
		}
	}
}

// Term is a search term that stands for the language, and that no word can be.
func (l Language) Term() string { return string(l) + ":" }

// QuestionMarks are those of all scripts.
const QuestionMarks = "?？؟"

// Asks reports whether s has a question mark.
func Asks(s string) bool { return strings.ContainsAny(s, QuestionMarks) }

// IsQuestion reports whether s ends with one.
func IsQuestion(s string) bool {
	last, _ := utf8.DecodeLastRuneInString(strings.TrimSpace(s))
	return strings.ContainsRune(QuestionMarks, last)
}

// Uninflected returns a word in lower case and without accents, and without its ending if it is Russian or Hindi.
func Uninflected(word string) string {
	if isASCII(word) {
		return strings.ToLower(word)
	}
	switch first, _ := utf8.DecodeRuneInString(word); {
	case unicode.Is(unicode.Cyrillic, first):
		env := snowballstem.NewEnv(strings.ToLower(word))
		russian.Stem(env)
		word = env.Current()
	case unicode.Is(unicode.Devanagari, first) && utf8.RuneCountInString(word) > 3:
		word = strings.TrimRightFunc(word, unicode.IsMark)
	}
	return cmp.Or(fold(word), word)
}
