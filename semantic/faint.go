package semantic

import (
	"math"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/memory"
)

// A faded passage keeps two bits of each element of its vector: the sign, and
// whether it is large. No index holds these. They let a query weigh an archived
// message that it has come upon against those with vectors, without embedding it.
var faintLevels = [4]int8{38, 127, -38, -127} // the best four for a normal distribution

// faintShrink is how much of a cosine survives that rounding.
const faintShrink = 0.94

// Faint returns passages in that form. The results of two calls may be joined.
func Faint(passages []memory.Passage) []byte {
	faint := make([]memory.Passage, len(passages))
	for i, p := range passages {
		var squares float64
		for _, x := range p.Vector {
			squares += float64(x) * float64(x)
		}
		large := math.Sqrt(squares / float64(max(len(p.Vector), 1)))
		packed := make([]byte, (len(p.Vector)+3)/4)
		for j, x := range p.Vector {
			var level byte
			if x < 0 {
				level = 2
			}
			if math.Abs(float64(x)) > large {
				level++
			}
			packed[j/4] |= level << (j % 4 * 2)
		}
		faint[i] = memory.Passage{Span: p.Span, Vector: vec.FromBytes(packed)}
	}
	return PassageBytes(faint)
}

// FaintMatches returns the passages that [Faint] packed, each with an estimate of its cosine with query.
func FaintMatches(key memory.Key, faint []byte, query []int8) ([]memory.Match, error) {
	passages, err := unpackPassages(faint)
	var matches []memory.Match
	vector := make([]int8, len(query))
	for _, p := range passages {
		if len(p.Vector) != (len(query)+3)/4 {
			continue
		}
		for j := range vector {
			vector[j] = faintLevels[byte(p.Vector[j/4])>>(j%4*2)&3]
		}
		matches = append(matches, memory.Match{Key: key, Span: p.Span, Score: min(1, vec.Cosine(query, vector)/faintShrink)})
	}
	return matches, err
}
