// Package rank holds the linear model that fuses retrieval's signals, and the
// means to fit it.
package rank

import (
	_ "embed" // the weights
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync"
)

// A Stage is a setting that has weights of its own.
type Stage string

// The stages.
const (
	Hybrid   Stage = "hybrid"   // the first pass, with vectors
	Keywords Stage = "keywords" // the first pass, without
	Deep     Stage = "deep"     // the second pass, after the cross-encoder
)

// Chance is the stage whose weights turn s's logits into chances of being relevant.
func (s Stage) Chance() Stage { return s + "_chance" }

// An Intent is a kind of query.
type Intent string

// The intents.
const (
	Question Intent = "question" // asks what was said or done
	Listing  Intent = "listing"  // asks for all of a kind
	Request  Intent = "request"  // asks for help
	Remark   Intent = "remark"   // asks nothing
)

// Intents lists them all.
var Intents = [...]Intent{Question, Listing, Request, Remark}

// A Model has weights for each stage and intent.
type Model map[Stage]map[Intent]*Values

var (
	//go:embed weights.json
	weightsJSON []byte
	//go:embed multilingual.json
	multilingualJSON []byte
)

// Default returns the model that is built in, and Multilingual the same with the stages that
// were fitted for the multilingual embedder. The caller must not change them.
var (
	Default      = sync.OnceValue(func() Model { return builtIn(weightsJSON) })
	Multilingual = sync.OnceValue(func() Model { return builtIn(weightsJSON, multilingualJSON) })
)

func builtIn(files ...[]byte) (m Model) {
	for _, file := range files {
		if err := json.Unmarshal(file, &m); err != nil {
			panic("rank: the built-in weights: " + err.Error())
		}
	}
	return m
}

// MarshalJSON writes the values that are not zero by name, to three decimals.
func (v *Values) MarshalJSON() ([]byte, error) {
	named := map[string]float64{}
	for f, x := range v {
		if rounded := math.Round(float64(x)*1000) / 1000; rounded != 0 {
			named[featureNames[f]] = rounded
		}
	}
	return json.Marshal(named)
}

// UnmarshalJSON reverses MarshalJSON.
func (v *Values) UnmarshalJSON(data []byte) error {
	var named map[string]float32
	if err := json.Unmarshal(data, &named); err != nil {
		return err
	}
	for name, x := range named {
		f := slices.Index(featureNames[:], name)
		if f < 0 {
			return fmt.Errorf("unknown feature %q", name)
		}
		v[f] = x
	}
	return nil
}

// A List is the candidates of one query at one stage.
type List struct {
	Stage      Stage
	Intent     Intent
	Candidates []Candidate
}

// A Candidate is a memory as the model sees it.
type Candidate struct {
	ID     string // the caller's id of the message
	Values Values
}

// A Trial lets a fitting tool try a model on the real query path, and watch
// what it is given.
type Trial struct {
	Model   Model
	Observe func(List) // may be nil
}

// A Fold is some of the users that the built-in model was fitted on, with a
// model that was fitted without them. Only measurements use it.
type Fold struct {
	Users []string `json:"users"`
	Model Model    `json:"model"`
}

//go:embed folds.json
var foldsJSON []byte

// Folds returns the folds that were fitted together with the built-in model.
func Folds() (folds []Fold, err error) {
	if err := json.Unmarshal(foldsJSON, &folds); err != nil {
		return nil, fmt.Errorf("folds.json: %w; refit all stages with tools/fit", err)
	}
	return folds, nil
}
