package subword

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"slices"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// XLM-R's special ids. Its other ids are one more than their places in the model file.
const opener, closer, unknownPiece = 0, 2, 3

// wordStart stands for the space before a word.
const wordStart = "▁"

// unknownPenalty is how much less likely than the rarest piece an unknown character is.
const unknownPenalty = 10

type sentencePiece struct {
	ids        map[string]int32
	scores     []float32 // by id
	longest    int
	normalizer charMap
}

// NewSentencePiece returns XLM-R's tokenizer, given its unigram model in SentencePiece's own format.
func NewSentencePiece(model []byte) (*Tokenizer, error) {
	// The numbers of fields, in sentencepiece_model.proto.
	const pieceField, normalizerField, textField, scoreField, charMapField = 1, 3, 1, 2, 2
	const specials = 3
	t := &sentencePiece{ids: make(map[string]int32, len(model)/20), scores: make([]float32, 1, len(model)/20)}
	for number, message := range fields(model) {
		for inner, value := range fields(message) {
			switch {
			case number == pieceField && inner == textField:
				if len(t.scores) > specials {
					t.ids[string(value)], t.longest = int32(len(t.scores)), max(t.longest, len(value))
				}
				t.scores = append(t.scores, 0)
			case number == pieceField && inner == scoreField && len(value) == 4:
				t.scores[len(t.scores)-1] = math.Float32frombits(binary.LittleEndian.Uint32(value))
			case number == normalizerField && inner == charMapField:
				t.normalizer = newCharMap(value)
			}
		}
	}
	if len(t.ids) == 0 || len(t.normalizer.trie) == 0 {
		return nil, errors.New("the vocabulary is no SentencePiece model")
	}
	t.scores[unknownPiece] = slices.Min(t.scores) - unknownPenalty
	return &Tokenizer{t.cut, opener, closer}, nil
}

// fields yields the number and the bytes of each field of a protocol buffer, as far as it is well formed.
func fields(message []byte) iter.Seq2[protowire.Number, []byte] {
	return func(yield func(protowire.Number, []byte) bool) {
		for {
			number, kind, size := protowire.ConsumeField(message)
			if size < 0 {
				return
			}
			value := message[protowire.SizeTag(number):size]
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if message = message[size:]; !yield(number, value) {
				return
			}
		}
	}
}

// A chunk is normalized text between two spaces, after [wordStart].
type chunk struct {
	text    []byte
	origins []Range // of each byte
}

func (c *chunk) add(s string, at Range) {
	for c.text = append(c.text, s...); len(c.origins) < len(c.text); {
		c.origins = append(c.origins, at)
	}
}

func (t *sentencePiece) cut(text string) iter.Seq2[int32, Range] {
	return func(yield func(int32, Range) bool) {
		var c chunk
		var path []step
		flush := func() bool {
			path = t.likeliest(c.text, path)
			for id, at := range c.tokens(path) {
				if !yield(id, at) {
					return false
				}
			}
			c.text, c.origins = c.text[:0], c.origins[:0]
			return true
		}
		for r, at := range t.normalizer.apply(text) {
			if unicode.IsSpace(r) || string(r) == wordStart {
				if !flush() {
					return
				}
			}
			if len(c.text) == 0 && !unicode.IsSpace(r) && string(r) != wordStart {
				c.add(wordStart, at)
			}
			if !unicode.IsSpace(r) {
				c.add(string(r), at)
			}
		}
		flush()
	}
}

// A step is a piece, and the bytes of its chunk that it covers.
type step struct {
	id         int32
	start, end int
	score      float64 // of the best path that it ends
}

// likeliest returns the pieces that cover text with the highest sum of scores. It reuses room.
func (t *sentencePiece) likeliest(text []byte, room []step) []step {
	best := append(room[:0], make([]step, len(text)+1)...) // by where they end
	for start := 0; start < len(text); {
		_, size := utf8.DecodeRune(text[start:])
		for end := start + size; end <= min(len(text), start+t.longest); end++ {
			if end < len(text) && !utf8.RuneStart(text[end]) {
				continue
			}
			id, known := t.ids[string(text[start:end])]
			if !known && end > start+size {
				continue
			} else if !known {
				id = unknownPiece
			}
			if score := best[start].score + float64(t.scores[id]); best[end].end == 0 || score > best[end].score {
				best[end] = step{id, start, end, score}
			}
		}
		start += size
	}
	// The path is written over the table's end, which is read before it is reached.
	first := len(best)
	for end := len(text); end > 0; {
		last := best[end]
		if end = last.start; last.id == unknownPiece && first < len(best) && best[first].id == unknownPiece {
			best[first].start = last.start
			continue
		}
		first--
		best[first] = last
	}
	return best[:copy(best, best[first:])]
}

// tokens yields the pieces of a path. Those of one word share its range.
func (c *chunk) tokens(path []step) iter.Seq2[int32, Range] {
	return func(yield func(int32, Range) bool) {
		for len(path) > 0 {
			n := 1
			for n < len(path) && c.continues(path[n].start) {
				n++
			}
			for _, piece := range path[:n] {
				if !yield(piece.id, Range{c.origins[path[0].start].Start, c.origins[path[n-1].end-1].End}) {
					return
				}
			}
			path = path[n:]
		}
	}
}

// continues reports whether a word goes on at this byte. Where a script has no
// spaces, or joins particles to a word as Korean does, each piece is a word.
func (c *chunk) continues(at int) bool {
	spelled := func(r rune) bool {
		return unicode.In(r, unicode.L, unicode.M, unicode.N) && (r < 0x0e00 || unicode.In(r, unicode.Latin, unicode.Greek, unicode.Georgian))
	}
	before, _ := utf8.DecodeLastRune(c.text[:at])
	after, _ := utf8.DecodeRune(c.text[at:])
	return c.origins[at] == c.origins[at-1] || spelled(before) && spelled(after)
}
