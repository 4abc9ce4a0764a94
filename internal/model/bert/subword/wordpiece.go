package subword

import (
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"
)

// maxWordRunes is the length past which a word is unknown without being tried.
const maxWordRunes = 100

type wordPiece struct {
	starts, continuations map[string]int32
	longest               int
	unknown               int32
}

// NewWordPiece returns BERT's uncased tokenizer, given a vocab.txt: one piece a line, numbered from 0.
func NewWordPiece(vocabulary string) (*Tokenizer, error) {
	lines := strings.Count(vocabulary, "\n")
	t := &wordPiece{starts: make(map[string]int32, lines), continuations: make(map[string]int32, lines/5)}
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
	for _, name := range []string{"[UNK]", "[CLS]", "[SEP]"} {
		if _, ok := t.starts[name]; !ok {
			return nil, fmt.Errorf("the vocabulary has no %s", name)
		}
	}
	t.unknown = t.starts["[UNK]"]
	return &Tokenizer{t.cut, t.starts["[CLS]"], t.starts["[SEP]"]}, nil
}

func (t *wordPiece) cut(text string) iter.Seq2[int32, Range] {
	return func(yield func(int32, Range) bool) {
		var ids []int32
		for word, at := range words(text) {
			ids = t.appendWord(ids[:0], word)
			for _, id := range ids {
				if !yield(id, at) {
					return
				}
			}
		}
	}
}

// appendWord covers word with the longest pieces that fit, from the left. A
// word that cannot be covered is one unknown token.
func (t *wordPiece) appendWord(ids []int32, word []byte) []int32 {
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
