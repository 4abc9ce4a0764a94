// Package wordpiece is BERT's uncased tokenizer. It gives the ids that Hugging
// Face's tokenizers library gives, except that a special token's name in the
// text, such as [SEP], is only text, and that its Unicode tables are newer.
package wordpiece

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxWordRunes is the length past which a word is unknown without being tried.
const maxWordRunes = 100

// A Tokenizer turns text into token ids. It is safe for concurrent use.
type Tokenizer struct {
	starts, continuations     map[string]int32
	size, longest             int
	unknown, first, separator int32
}

// New reads a vocab.txt: one piece a line, numbered from 0.
func New(vocabulary string) (*Tokenizer, error) {
	lines := strings.Count(vocabulary, "\n")
	t := &Tokenizer{starts: make(map[string]int32, lines), continuations: make(map[string]int32, lines/5)}
	var id int32
	for line := range strings.Lines(vocabulary) {
		piece, continues := strings.CutPrefix(strings.TrimRight(line, "\r\n"), "##")
		if continues {
			t.continuations[piece] = id
		} else {
			t.starts[piece] = id
		}
		t.longest = max(t.longest, len(piece))
		id++
	}
	t.size = int(id)
	for _, name := range []string{"[UNK]", "[CLS]", "[SEP]"} {
		if _, ok := t.starts[name]; !ok {
			return nil, fmt.Errorf("the vocabulary has no %s", name)
		}
	}
	t.unknown, t.first, t.separator = t.starts["[UNK]"], t.starts["[CLS]"], t.starts["[SEP]"]
	return t, nil
}

// Size returns the number of pieces. Every id is below it.
func (t *Tokenizer) Size() int { return t.size }

// A Sequence is the model's input for one text or one pair.
type Sequence struct {
	IDs []int32
	// Second is where a pair's second text starts, and len(IDs) for a single text.
	Second int
	// From and To, unless both are 0, bound the only tokens whose outputs are wanted.
	From, To int
}

// Wanted returns the bounds of the tokens whose outputs are wanted.
func (s Sequence) Wanted() (from, to int) { return s.From, cmp.Or(s.To, len(s.IDs)) }

// Encode returns [CLS] text [SEP], with the text cut so that there are at most
// limit ids. limit must be at least 2.
func (t *Tokenizer) Encode(text string, limit int) Sequence {
	ids := slices.Concat([]int32{t.first}, t.pieces(text, limit-2), []int32{t.separator})
	return Sequence{IDs: ids, Second: len(ids)}
}

// EncodePair returns [CLS] a [SEP] b [SEP], cutting the longer text first so
// that there are at most limit ids. limit must be at least 3.
func (t *Tokenizer) EncodePair(a, b string, limit int) Sequence {
	room := limit - 3
	left, right := t.pieces(a, room), t.pieces(b, room)
	if len(left)+len(right) > room {
		shorter, longer := &left, &right
		if len(left) > len(right) {
			shorter, longer = longer, shorter
		}
		*shorter = (*shorter)[:min(len(*shorter), room/2)]
		*longer = (*longer)[:room-len(*shorter)]
	}
	return t.Pair(left, right)
}

// A Range is the bytes of a text from Start up to End.
type Range struct{ Start, End int }

// Split returns all the ids of text, with no special ones, and for each the word that it is a piece of.
func (t *Tokenizer) Split(text string) (ids []int32, origins []Range) {
	for word, at := range words(text) {
		for ids = t.appendWord(ids, word); len(origins) < len(ids); {
			origins = append(origins, at)
		}
	}
	return ids, origins
}

// Pair returns [CLS] a [SEP] b [SEP].
func (t *Tokenizer) Pair(a, b []int32) Sequence {
	separator := []int32{t.separator}
	return Sequence{IDs: slices.Concat([]int32{t.first}, a, separator, b, separator), Second: len(a) + 2}
}

// pieces returns the first limit ids of text, and reads no further than it must.
func (t *Tokenizer) pieces(text string, limit int) []int32 {
	ids := make([]int32, 0, min(limit, len(text)/3+1))
	for word := range words(text) {
		if ids = t.appendWord(ids, word); len(ids) >= limit {
			return ids[:limit]
		}
	}
	return ids
}

// appendWord covers word with the longest pieces that fit, from the left. A
// word that cannot be covered is one unknown token.
func (t *Tokenizer) appendWord(ids []int32, word []byte) []int32 {
	if utf8.RuneCount(word) > maxWordRunes {
		return append(ids, t.unknown)
	}
	before := len(ids)
	for table := t.starts; len(word) > 0; table = t.continuations {
		id, length := longestPrefix(table, word[:min(len(word), t.longest)])
		if length == 0 {
			return append(ids[:before], t.unknown)
		}
		ids, word = append(ids, id), word[length:]
	}
	return ids
}

func longestPrefix(table map[string]int32, word []byte) (id int32, length int) {
	for length = len(word); length > 0; length-- {
		if id, ok := table[string(word[:length])]; ok {
			return id, length
		}
	}
	return 0, 0
}
