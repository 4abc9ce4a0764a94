package claims

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync"
)

// Weights is the content of weights.json, which tools/fitreplace writes.
type Weights struct {
	// Features names the features that the models were fitted to, in order.
	Features []string `json:"features"`
	// Words judges claims without vectors. Vectors is fitted to the local
	// model's cosines; those of other models lie on other scales.
	Words   Model `json:"words"`
	Vectors Model `json:"vectors"`
}

// A Model gives the chance that one claim replaces another, as the product of two.
type Model struct {
	// Threshold is the chance from which a claim counts as replaced.
	Threshold float32 `json:"threshold"`
	// Related is a logistic regression: are the claims about one matter?
	Related Linear `json:"related"`
	// Displaces is a sum of small trees: if so, does the later displace the earlier?
	Displaces []Tree `json:"displaces"`
}

// Linear holds a weight for each of the first features.
type Linear struct {
	Bias    float32   `json:"bias"`
	Weights []float32 `json:"weights"`
}

// TreeDepth is how many questions a tree asks.
const TreeDepth = 4

// A Tree asks whether each of some features is above a value. The answers, as
// bits with the first lowest, choose a leaf.
type Tree struct {
	Features [TreeDepth]uint8        `json:"features"`
	Above    [TreeDepth]float32      `json:"above"`
	Leaves   [1 << TreeDepth]float32 `json:"leaves"`
}

// Features is what a model sees of two claims: the [PairFeatures] of the pair,
// then the cues of each. The array is as long as a tree can reach.
type Features [256]float32

// PairFeatures is how many features are of the pair.
const PairFeatures = pairFeatures

// FeatureNames names the features in use.
func FeatureNames() []string {
	names := slices.Clone(pairNames[:])
	for _, side := range []string{"old: ", "new: "} {
		for _, cue := range cueNames {
			names = append(names, side+cue)
		}
	}
	return names
}

// Describe returns the features of a pair, if [Judge] would consult a
// model at all. cosine is 0 for claims without vectors.
func Describe(old, later *Prepared, cosine float32) (f *Features, consulted bool) {
	a, b, _, settled := settle(old, later, cosine)
	if settled || unlikely(old, later, &a, &b) {
		return nil, false
	}
	f = new(Features)
	describe(f, old, later, &a, &b, cosine)
	f.addCues(old.cues, later.cues)
	return f, true
}

func (f *Features) addCues(old, later Cues) {
	for i := range cueNames {
		f[pairFeatures+i], f[pairFeatures+len(cueNames)+i] = float32(old>>i&1), float32(later>>i&1)
	}
}

//go:embed weights.json
var weightsFile []byte

// Fitted returns the weights that are built in.
var Fitted = sync.OnceValue(func() *Weights {
	w := new(Weights)
	if err := json.Unmarshal(weightsFile, w); err != nil {
		panic(fmt.Sprintf("claims: weights.json: %v", err))
	}
	return w
})

func sigmoid(logit float32) float32 { return 1 / (1 + float32(math.Exp(float64(-logit)))) }

// Chance returns the regression's estimate.
func (l Linear) Chance(f *Features) float32 {
	logit := l.Bias
	for i, w := range l.Weights {
		logit += float32(w * f[i]) // the conversion rules out a fused multiply, which only some CPUs have
	}
	return sigmoid(logit)
}

// Leaf returns the leaf that f leads to.
func (t *Tree) Leaf(f *Features) (leaf uint8) {
	for level, feature := range t.Features {
		leaf |= uint8(math.Float32bits(t.Above[level]-f[feature])>>31) << level
	}
	return leaf % (1 << TreeDepth)
}

// Chance returns the chance that the later claim replaces the earlier.
func (m *Model) Chance(f *Features) float32 { return m.Related.Chance(f) * m.displaces(f) }

func (m *Model) displaces(f *Features) float32 {
	var logit float32
	for i := range m.Displaces {
		logit += m.Displaces[i].Leaves[m.Displaces[i].Leaf(f)]
	}
	return sigmoid(logit)
}
