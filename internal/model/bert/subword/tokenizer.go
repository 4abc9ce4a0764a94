// Package subword turns text into a model's token ids, by WordPiece or by SentencePiece.
// It gives the ids that Hugging Face's tokenizers library gives, except that a special
// token's name in the text, such as [SEP], is only text, and that its Unicode tables are newer.
package subword

import (
	"cmp"
	"iter"
	"slices"
)

// A Tokenizer turns text into token ids. It is safe for concurrent use.
type Tokenizer struct {
	// cut yields each token of a text, with the word that it is a piece of.
	cut              func(text string) iter.Seq2[int32, Range]
	first, separator int32
}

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
	for id, at := range t.cut(text) {
		ids, origins = append(ids, id), append(origins, at)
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
	for id := range t.cut(text) {
		if len(ids) == limit {
			break
		}
		ids = append(ids, id)
	}
	return ids
}
