package claims

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"math"
	"math/bits"
	"sync"
)

// ProbeWidth is the width of the vectors that the weights were fitted to, which
// are the local model's. Cosines of other models lie on other scales, so their
// claims are compared by words alone.
const ProbeWidth = 384

// The two models.
const (
	wordsModel = iota
	vectorsModel
	models
)

// The two stages of a model. The chance of a replacement is their product.
const (
	relatedStage  = iota // are the claims about one matter?
	replacesStage        // if so, does the later one displace the earlier?
	stages
)

// Weights is the content of weights.json, which tools/fitreplace writes.
type Weights struct {
	Words   Model `json:"words"`
	Vectors Model `json:"vectors"`
}

// A Model is two logistic regressions, and the product of their chances from
// which a claim counts as replaced.
type Model struct {
	Threshold float32 `json:"threshold"`
	Related   Stage   `json:"related"`
	Replaces  Stage   `json:"replaces"`
}

// A Stage holds weights by the names of [FeatureNames], and one for each
// element of either claim's unit vector.
type Stage struct {
	Bias     float32            `json:"bias"`
	Features map[string]float32 `json:"features"`
	OldProbe []float32          `json:"old_probe,omitempty"`
	NewProbe []float32          `json:"new_probe,omitempty"`
}

// FeatureNames names what [Features] returns: the pair's features, then each claim's cues.
func FeatureNames() []string {
	names := pairNames[:]
	for _, side := range []string{"old: ", "new: "} {
		for _, cue := range cueNames {
			names = append(names, side+cue)
		}
	}
	return names
}

// Features returns what a model sees of a pair, and whether [Judge] would
// consult the model at all. Pass a cosine only for claims prepared with vectors.
func Features(old, later *Prepared, cosine float32) (features []float32, consulted bool) {
	a, b := align(old.terms, later.terms)
	var f [pairFeatures]float32
	describe(&f, old, later, &a, &b, cosine)
	features = f[:]
	for _, cues := range []Cues{old.cues, later.cues} {
		for i := range cueNames {
			features = append(features, flag(cues.has(1<<i)))
		}
	}
	return features, Near(old, later, cosine) && !restates(old, later, &a, &b, cosine) && mayReplace(old, later, &a, &b)
}

//go:embed weights.json
var weightsFile []byte

// A compiled model has its weights in the order of the features.
type compiled struct {
	threshold float32
	stages    [stages]struct {
		Stage
		pair             [pairFeatures]float32
		oldCues, newCues [len(cueNames)]float32
	}
}

var fitted = sync.OnceValue(func() *[models]compiled {
	var w Weights
	if err := json.Unmarshal(weightsFile, &w); err != nil {
		panic(fmt.Sprintf("claims: weights.json: %v", err))
	}
	var all [models]compiled
	for i, m := range [models]Model{w.Words, w.Vectors} {
		all[i].threshold = m.Threshold
		for j, stage := range [stages]Stage{m.Related, m.Replaces} {
			s := &all[i].stages[j]
			s.Stage = stage
			for k, name := range pairNames {
				s.pair[k] = stage.Features[name]
			}
			for k, name := range cueNames {
				s.oldCues[k], s.newCues[k] = stage.Features["old: "+name], stage.Features["new: "+name]
			}
		}
	}
	return &all
})

// A leaning is what one claim adds to each stage's logit, in either place of a pair.
type leaning struct{ asOld, asNew [stages]float32 }

func (m *compiled) lean(cues Cues, vector []int8) (l leaning) {
	for i := range m.stages {
		s := &m.stages[i]
		l.asOld[i], l.asNew[i] = probe(s.OldProbe, vector), probe(s.NewProbe, vector)+s.Bias
		for rest := uint64(cues) & (1<<len(cueNames) - 1); rest != 0; rest &= rest - 1 {
			cue := bits.TrailingZeros64(rest)
			l.asOld[i] += s.oldCues[cue]
			l.asNew[i] += s.newCues[cue]
		}
	}
	return l
}

// probe returns the dot product of weights with vector, scaled to unit length.
func probe(weights []float32, vector []int8) float32 {
	if len(weights) != len(vector) {
		return 0
	}
	var sum float32
	var squares int
	for i, x := range vector {
		sum += float32(weights[i] * float32(x)) // the conversion rules out a fused multiply, which only some CPUs have
		squares += int(x) * int(x)
	}
	if squares == 0 {
		return 0
	}
	return sum / float32(math.Sqrt(float64(squares)))
}

func (m *compiled) chance(f *[pairFeatures]float32, old, later leaning) float32 {
	chance := float32(1)
	for i := range m.stages {
		logit := old.asOld[i] + later.asNew[i]
		for k, w := range &m.stages[i].pair {
			logit += float32(w * f[k])
		}
		if logit < -2 {
			return 0 // far below any chance that is recorded
		}
		chance /= 1 + float32(math.Exp(float64(-logit)))
	}
	return chance
}
