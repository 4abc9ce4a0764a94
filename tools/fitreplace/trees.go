package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/rem-rag/remrag/internal/reader/claims"
)

// The settings of the boosting, chosen by cross-validation.
var (
	treeCount    = 400
	learningRate = 0.08
	leafPenalty  = 4.0
	// splitShare is the share of the splits that each level of a tree may choose from.
	splitShare = 0.25
)

// fixed holds what some features add to the logit, which is set and not learned.
// No replacing pair is an aside in a longer message, so a fit would conclude that none can be.
var fixed = []struct {
	name   string
	weight float32
}{{"new: aside", -1.8}, {"old: aside", -0.6}}

// A split asks whether a feature is above a value.
type split struct {
	feature uint8
	above   float32
	rows    []int32 // the pairs where it is
}

func makeSplits(pairs []pair, skip []uint8) []split {
	var splits []split
	for feature := range uint8(len(claims.FeatureNames())) {
		values := []float32{0.5}
		if slices.ContainsFunc(pairs, func(p pair) bool { return p.features[feature] != 0 && p.features[feature] != 1 }) {
			values = []float32{0.05, 0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85}
		}
		for _, above := range values {
			s := split{feature: feature, above: above}
			for i, p := range pairs {
				if p.features[feature] > above {
					s.rows = append(s.rows, int32(i))
				}
			}
			if len(s.rows) >= 10 && !slices.Contains(skip, feature) {
				splits = append(splits, s)
			}
		}
	}
	return splits
}

// slopes are the first and second derivatives of the loss.
type slopes struct{ first, second float64 }

func (s *slopes) add(t slopes) { s.first, s.second = s.first+t.first, s.second+t.second }

func (s slopes) gain() float64 { return s.first * s.first / (s.second + leafPenalty) }

// boost fits trees, each to what the ones before it got wrong.
func boost(pairs []pair) []claims.Tree {
	var first claims.Tree
	var skip []uint8
	for level, f := range fixed {
		first.Features[level], first.Above[level] = uint8(slices.Index(claims.FeatureNames(), f.name)), 0.5
		skip = append(skip, first.Features[level])
		for leaf := range first.Leaves {
			first.Leaves[leaf] += f.weight * float32(leaf>>level&1)
		}
	}
	trees, splits := []claims.Tree{first}, makeSplits(pairs, skip)
	random := rand.New(rand.NewPCG(1, 2))
	logits, errors := make([]float64, len(pairs)), make([]slopes, len(pairs))
	for range treeCount {
		last := &trees[len(trees)-1]
		for i, p := range pairs {
			logits[i] += float64(last.Leaves[last.Leaf(p.features)])
			chance := sigmoid(logits[i])
			errors[i] = slopes{sway[p.label] * (p.target() - chance), sway[p.label] * chance * (1 - chance)}
		}
		trees = append(trees, grow(splits, errors, random))
	}
	return trees
}

func grow(splits []split, errors []slopes, random *rand.Rand) (tree claims.Tree) {
	leaves := make([]uint8, len(errors))
	sum := func() (totals [1 << claims.TreeDepth]slopes) {
		for i, leaf := range leaves {
			totals[leaf].add(errors[i])
		}
		return totals
	}
	for level := range claims.TreeDepth {
		totals, best, bestGain := sum(), split{}, -1.0
		for _, s := range splits {
			if random.Float64() > splitShare {
				continue
			}
			var above [len(totals)]slopes
			for _, row := range s.rows {
				above[leaves[row]].add(errors[row])
			}
			gain := 0.0
			for leaf, total := range totals {
				gain += above[leaf].gain() + slopes{total.first - above[leaf].first, total.second - above[leaf].second}.gain()
			}
			if gain > bestGain {
				best, bestGain = s, gain
			}
		}
		tree.Features[level], tree.Above[level] = best.feature, best.above
		for _, row := range best.rows {
			leaves[row] |= 1 << level
		}
	}
	for leaf, total := range sum() {
		tree.Leaves[leaf] = rounded(learningRate * total.first / (total.second + leafPenalty))
	}
	return tree
}

func rounded(x float64) float32 { return float32(math.Round(x*1000)/1000) + 0 } // adding 0 turns -0 into 0
