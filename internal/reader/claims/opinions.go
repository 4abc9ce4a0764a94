package claims

import (
	"math"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
)

// Opinions holds what a [reader.Weigher] made of some pairs, and collects those
// that it should be asked about. With nil, claims are judged by their meanings alone.
type Opinions struct {
	known map[reader.Pair]*reader.Bearing // nil while a pair is wanted
	// Wanted lists the pairs that were judged without the opinion that they deserve.
	Wanted []reader.Pair
	// Sparing raises the chance that a pair needs to deserve one, by that many times itself.
	Sparing float32
	left    int
}

// Allow lets the next n pairs that deserve an opinion have one.
func (o *Opinions) Allow(n int) {
	if o != nil {
		o.left = n
	}
}

// Give takes a bearing for each of o.Wanted.
func (o *Opinions) Give(bearings []reader.Bearing) {
	for i, pair := range o.Wanted {
		o.known[pair] = &bearings[i]
	}
	o.Wanted = nil
}

// The least chance, by their meanings, at which two claims are read together: two facts, a fact and a remark, two remarks.
var worthWeighing = [...]float32{0.004, 0.01, 0.05}

// In a bearing's log odds, this much comes from reading the two together, and this much from their meanings.
const togetherShare, meaningShare = 0.8, 0.3

// consult improves p's bearing with a second opinion, or notes that one is wanted.
func (o *Opinions) consult(p *pair) {
	if o == nil || o.left == 0 || strings.EqualFold(p.old.Text, p.later.Text) {
		return
	}
	remarks := each.Count([]*Prepared{p.old, p.later}, func(c *Prepared) bool { return c.Kind == Remark })
	chance := max(p.chance(), p.Fulfils, p.Restates)
	if p.later.Is(Changes) {
		chance *= 5
	}
	if chance < (1+o.Sparing)*worthWeighing[remarks] {
		return
	}
	o.left--
	texts := reader.Pair{Earlier: strings.TrimSpace(p.old.Asked + " " + p.old.Text), Later: strings.TrimSpace(p.later.Asked + " " + p.later.Text)}
	opinion, asked := o.known[texts]
	if !asked {
		if o.known == nil {
			o.known = map[reader.Pair]*reader.Bearing{}
		}
		o.known[texts], o.Wanted = nil, append(o.Wanted, texts)
	}
	if opinion != nil {
		p.Bearing = reader.Bearing{Replaces: pooled(opinion.Replaces, p.Replaces), Restates: pooled(opinion.Restates, p.Restates), Fulfils: pooled(opinion.Fulfils, p.Fulfils)}
		p.weighed = true
	}
}

func pooled(together, byMeaning float32) float32 {
	o := math.Pow(odds(together), togetherShare) * math.Pow(odds(byMeaning), meaningShare)
	return float32(o / (1 + o))
}
