package claims

import (
	"hash/crc32"
	"math/bits"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// A Sketch is the little of a claim that [Sketch.Closeness] needs. Sketches are
// stored, so a change to what they hold needs a migration that empties claim_pages.
type Sketch struct {
	// Key is its message, and Source the one that it rests on.
	Key, Source memory.Key
	// Words has a bit for the start of each word.
	Words uint64
	// Class has a hash of the attribute in its upper half, or 0 for no particular one, and these bits in its lower.
	Class uint64
}

const (
	isCommitment = 1 << iota
	isLearned
	isChange
	seeksAlike // its attribute has one value at a time, or it asks to forget one
)

func sketchOf(c *Claim, key memory.Key, learned bool) Sketch {
	s := Sketch{Key: key, Source: c.RestsOn}
	text.EachWord(c.Text, func(word []byte) {
		if !text.IsStopword(string(word)) {
			s.Words |= 1 << (crc32.ChecksumIEEE(word[:min(len(word), 4)]) % 64)
		}
	})
	if c.Attribute != memory.AttributeOther {
		s.Class = uint64(crc32.ChecksumIEEE([]byte(c.Attribute))|1) << 32
	}
	for i, set := range [...]bool{c.Kind == memory.FactCommitment, learned, c.Is(Changes), c.single() || c.Is(Forgets) || c.Is(Inferred) && c.Is(Changes)} {
		if set {
			s.Class |= 1 << i
		}
	}
	return s
}

// nearCosine is the least cosine of two topics that may be one matter, and changedCosine if one of them tells of a change.
const nearCosine, changedCosine = 0.25, 0.15

// AlikeBonus is the least closeness of two claims that compete for one attribute.
const AlikeBonus = 0.5

// Closeness ranks the claims that p could be judged against. It is quick, the
// same both ways, and 0 for a pair that need not be judged.
func (p *Sketch) Closeness(q *Sketch, cosine float32) float32 {
	differs, either := p.Class^q.Class, p.Class|q.Class
	switch {
	case differs&isCommitment != 0:
		return 0
	case p.Source == q.Key || q.Source == p.Key:
		return 2
	case p.Class&q.Class&isLearned == 0:
		cosine = float32(bits.OnesCount64(p.Words&q.Words)) / float32(1+bits.OnesCount64(p.Words|q.Words))
	case cosine < changedCosine, cosine < nearCosine && either&isChange == 0:
		cosine = 0
	}
	if differs>>32 == 0 && p.Class>>32 != 0 && either&seeksAlike != 0 {
		return cosine + AlikeBonus
	}
	return cosine
}
