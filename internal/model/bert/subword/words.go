package subword

import (
	"iter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// words yields text's words in lower case, without accents or control
// characters. Each punctuation mark and each ideograph is a word. A word is
// valid only until the next one, and comes with its bytes in text.
func words(text string) iter.Seq2[[]byte, Range] {
	return func(yield func([]byte, Range) bool) {
		var word []byte
		var start int
		flush := func(end int) bool {
			done := word
			word = word[:0]
			return len(done) == 0 || yield(done, Range{start, end})
		}
		for at, r := range folded(text) {
			space := unicode.IsSpace(r)
			alone := isPunctuation(r) || isIdeograph(r)
			if (space || alone) && !flush(at) {
				return
			}
			if len(word) == 0 {
				start = at
			}
			if !space {
				word = utf8.AppendRune(word, r)
			}
			if !alone {
				continue
			}
			if _, size := utf8.DecodeRuneInString(text[at:]); !flush(at + size) {
				return
			}
		}
		flush(len(text))
	}
}

// folded yields text's runes decomposed and in lower case, less those that the model ignores.
// Each comes with the offset of the rune that it is from.
func folded(text string) iter.Seq2[int, rune] {
	return func(yield func(int, rune) bool) {
		var parts []byte
		for i, r := range text {
			switch {
			case isIgnored(r):
			case r < utf8.RuneSelf:
				if !yield(i, unicode.ToLower(r)) {
					return
				}
			default:
				parts = norm.NFD.AppendString(parts[:0], text[i:i+utf8.RuneLen(r)])
				for _, part := range string(parts) {
					if !unicode.Is(unicode.Mn, part) && !yield(i, unicode.ToLower(part)) {
						return
					}
				}
			}
		}
	}
}

func isIgnored(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r'
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co)
}

// isPunctuation counts ASCII symbols too, as BERT does.
func isPunctuation(r rune) bool {
	return unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r)
}

// isIdeograph tests for the CJK blocks that the reference tokenizer splits,
// which are fewer than Unicode has today.
func isIdeograph(r rune) bool {
	return r >= 0x3400 && r <= 0x4DBF || r >= 0x4E00 && r <= 0x9FFF || r >= 0xF900 && r <= 0xFAFF ||
		r >= 0x20000 && r <= 0x2A6DF || r >= 0x2A700 && r <= 0x2B81F || r >= 0x2B920 && r <= 0x2CEAF ||
		r >= 0x2F800 && r <= 0x2FA1F
}
