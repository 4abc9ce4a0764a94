package subword

import (
	"encoding/binary"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

// A charMap is a SentencePiece model's own normalization: a double-array trie of
// spellings, whose leaves point into a list of replacements that end with NUL.
type charMap struct {
	trie         []uint32
	replacements string
}

func newCharMap(data []byte) (m charMap) {
	if len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return m
	}
	m.trie = make([]uint32, binary.LittleEndian.Uint32(data)/4)
	size, _ := binary.Decode(data[4:], binary.LittleEndian, m.trie) // there are enough bytes
	m.replacements = string(data[4+size:])
	return m
}

// replace returns what takes the place of the shortest known start of s.
func (m charMap) replace(s string) (replacement string, found bool) {
	const labelMask, leafBit, valueMask = 1<<31 | 0xff, 1 << 8, 1<<31 - 1
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & (1 << 9) >> 6) }
	node := offset(m.trie[0])
	for i := 0; i < len(s) && s[i] != 0; i++ {
		node ^= uint32(s[i])
		unit := m.trie[node]
		if unit&labelMask != uint32(s[i]) {
			break
		}
		if node ^= offset(unit); unit&leafBit != 0 {
			replacement, _, _ = strings.Cut(m.replacements[m.trie[node]&valueMask:], "\x00")
			return replacement, true
		}
	}
	return s, false
}

// wholeBytes is the longest grapheme that Hugging Face's library looks up as a whole.
const wholeBytes = 5

// apply yields the characters of the normalized text, each with the bytes that it came from.
func (m charMap) apply(text string) iter.Seq2[rune, Range] {
	return func(yield func(rune, Range) bool) {
		for g := graphemes.FromString(text); g.Next(); {
			for start := g.Start(); start < g.End(); {
				end := g.End()
				normal, found := m.replace(text[start:end])
				if !found || start > g.Start() || end-start > wholeBytes {
					_, size := utf8.DecodeRuneInString(text[start:])
					end = start + size
					normal, _ = m.replace(text[start:end])
				}
				for _, r := range normal {
					if !yield(r, Range{start, end}) {
						return
					}
				}
				start = end
			}
		}
	}
}
