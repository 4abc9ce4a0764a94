package text

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/words"
	"golang.org/x/text/unicode/norm"
)

// maxWord bounds a word in bytes. The rest of a longer one is ignored.
const maxWord = 64

// Terms returns the search terms of s in order: each of its words (see
// [EachWord]), stemmed. Stopwords are among them; see [ContentTerms].
func Terms(s string) []string {
	var terms []string
	EachWord(s, func(word []byte) { terms = append(terms, Stem(string(word))) })
	return terms
}

// ContentTerms is [Terms] without the stopwords.
func ContentTerms(s string) []string {
	var terms []string
	EachWord(s, func(word []byte) {
		if w := string(word); !IsStopword(w) {
			terms = append(terms, Stem(w))
		}
	})
	return terms
}

// Words returns what [EachWord] yields, less the second spellings of names.
func Words(s string) []string {
	var all []string
	eachWord(s, false, func(word []byte) { all = append(all, string(word)) })
	return all
}

// EachWord calls yield with each word of s, in lower case and without accents.
// The slice is only valid during the call. English clitics are dropped ("Ana's"
// gives "ana") and negations joined ("don't" gives "dont"). Scripts without
// spaces, and Korean, give overlapping pairs of characters.
//
// A letter keeps the signs that make it a name: "c++", "f#". Other names with a
// symbol are found with or without it, so they have a second spelling: ".NET"
// gives "net" and ".net", and "AT&T" gives "at", "t" and "at&t".
func EachWord(s string, yield func(word []byte)) { eachWord(s, true, yield) }

func eachWord(s string, respell bool, yield func(word []byte)) {
	buffer := make([]byte, 0, maxWord+utf8.UTFMax)
	for len(s) > 0 {
		end, bits := 0, byte(0)
		for end < len(s) && s[end] > ' ' {
			bits |= s[end]
			end++
		}
		field := s[:end]
		if bits < utf8.RuneSelf {
			splitWords(field, buffer, yield)
		} else {
			field = fold(field)
			segment(field, buffer, yield)
		}
		if respell {
			symbolNames(field, buffer, yield)
		}
		s = s[min(end+1, len(s)):]
	}
}

// splitWords yields the runs of letters and digits in s. Bytes outside ASCII
// count as letters.
func splitWords(s string, buffer []byte, yield func([]byte)) {
	word := buffer[:0]
	for i := 0; i < len(s); i++ {
		c := s[i]
		switch {
		case 'A' <= c && c <= 'Z':
			c += 'a' - 'A'
		case isWordByte(c):
		case c == ',' && between(s, i, isDigit) && i+3 < len(s) && isDigit(s[i+3]) && isDigit(s[i+2]):
			continue // 1,000
		case c == '.' && between(s, i, isDigit):
		case c == '\'' && len(word) > 0 && cliticLength(s[i+1:]) > 0:
			i += cliticLength(s[i+1:])
			if s[i]|0x20 == 't' {
				word = append(word, 't')
			}
			continue
		case (c == '+' || c == '#') && isOneLetter(word) && signsLength(s[i:]) > 0:
			n := signsLength(s[i:])
			word = append(word, s[i:i+n]...)
			if i += n - 1; i+1 < len(s) && isDigit(s[i+1]) { // C++17
				yield(word)
				word = word[:0]
			}
			continue
		default:
			if len(word) > 0 {
				yield(word)
			}
			word = word[:0]
			continue
		}
		if len(word) < maxWord {
			word = append(word, c)
		}
	}
	if len(word) > 0 {
		yield(word)
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isWordByte(c byte) bool { return isLetter(c) || isDigit(c) || c >= utf8.RuneSelf }

func between(s string, i int, test func(byte) bool) bool {
	return i > 0 && i+1 < len(s) && test(s[i-1]) && test(s[i+1])
}

// cliticLength measures the English ending that s starts with, as in "I'll".
func cliticLength(s string) int {
	n := 0
	for n < len(s) && n < 3 && isWordByte(s[n]) {
		n++
	}
	switch strings.ToLower(s[:n]) {
	case "s", "t", "m", "d", "re", "ve", "ll":
		return n
	}
	return 0
}

// fold lowers the case of s and takes off accents and invisible characters.
// Marks that spell vowels or voicing, as in Hindi, Thai and Japanese, stay.
func fold(s string) string {
	var b strings.Builder
	for _, r := range norm.NFKD.String(s) {
		switch r = unicode.ToLower(r); {
		case r < utf8.RuneSelf:
			b.WriteByte(byte(r))
		case r == '\u200b' || r == utf8.RuneError:
			b.WriteByte(' ')
		case r < 0x0700 && unicode.Is(unicode.Mn, r), unicode.In(r, unicode.Cf, unicode.Variation_Selector):
		case plainLetters[r] != "":
			b.WriteString(plainLetters[r])
		default:
			b.WriteRune(r)
		}
	}
	return norm.NFC.String(b.String())
}

// plainLetters holds the variants that Unicode does not decompose.
var plainLetters = map[rune]string{
	'ı': "i", 'ß': "ss", 'ø': "o", 'ł': "l", 'đ': "d", 'ð': "d", 'þ': "th", 'æ': "ae", 'œ': "oe",
	'ς': "σ", '’': "'", '‘': "'", 'ʼ': "'", '♯': "#",
}

// segment yields the words of folded text, a run of one kind of script at a time.
func segment(s string, buffer []byte, yield func([]byte)) {
	for len(s) > 0 {
		first, _ := utf8.DecodeRuneInString(s)
		end := strings.IndexFunc(s, func(r rune) bool { return paired(r) != paired(first) })
		if end < 0 {
			end = len(s)
		}
		if paired(first) {
			characterPairs(s[:end], buffer, yield)
		} else {
			for tokens := words.FromString(s[:end]); tokens.Next(); {
				if r, _ := utf8.DecodeRuneInString(tokens.Value()); r == '_' || unicode.In(r, unicode.L, unicode.N, unicode.So) {
					splitWords(s[tokens.Start():tokens.End()+signsLength(s[tokens.End():end])], buffer, yield)
				}
			}
		}
		s = s[end:]
	}
}

// unspaced reports whether r is of a script that puts no spaces between words.
func unspaced(r rune) bool {
	return r >= 0x0e00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

func paired(r rune) bool { return unspaced(r) || r >= 0x1100 && unicode.Is(unicode.Hangul, r) }

// characterPairs yields each two neighbouring characters of run, and the single
// ones that can be a word: ideographs, and a Korean syllable before its particle.
func characterPairs(run string, buffer []byte, yield func([]byte)) {
	emit := func(word string) { yield(append(buffer[:0], word[:min(len(word), maxWord)]...)) }
	previous := -1
	for start := 0; start < len(run); {
		r, size := utf8.DecodeRuneInString(run[start:])
		end := len(run) - len(strings.TrimLeftFunc(run[start+size:], unicode.IsMark))
		if previous >= 0 {
			emit(run[previous:end])
		}
		if unicode.Is(unicode.Han, r) || start == 0 && (end == len(run) || isKoreanParticle(run[end:])) {
			emit(run[start:end])
		}
		previous, start = start, end
	}
}

func isKoreanParticle(s string) bool {
	switch s {
	case "은", "는", "이", "가", "을", "를", "에", "의", "도", "만", "와", "과", "로", "랑", "으로", "이랑",
		"에서", "에게", "에는", "에도", "한테", "부터", "까지", "보다", "처럼", "하고", "에서는", "이다", "이에요", "예요", "입니다":
		return true
	}
	return false
}
