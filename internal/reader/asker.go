package reader

import (
	"context"
	_ "embed"
	"encoding/json"
	"slices"
	"sync"

	"github.com/rem-rag/remrag/internal/model/bert"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/memory"
)

// tools/reader/train_asker.py writes the adapters. Each one's head has a row for each
// kind, each flag, no attribute, and each attribute.
var (
	//go:embed asker.safetensors
	askerFile []byte
	//go:embed multilingual-asker.safetensors
	multilingualAskerFile []byte
	//go:embed questions.json
	questionsFile []byte
)

const askerRank = 16

type askerWeights struct {
	Kinds      []Kind
	Flags      []string
	adapter    bert.Adapter
	head, bias []float32
}

// askers holds the weights for each local model.
var askers = map[string]func() *askerWeights{
	embed.LocalModel:        sync.OnceValue(func() *askerWeights { return askerIn(askerFile) }),
	embed.MultilingualModel: sync.OnceValue(func() *askerWeights { return askerIn(multilingualAskerFile) }),
}

func askerIn(file []byte) *askerWeights {
	w := &askerWeights{adapter: bert.Adapter{File: file, Rank: askerRank}}
	must(json.Unmarshal(questionsFile, w))
	rows := len(w.Kinds) + len(w.Flags) + 1 + len(builtIn().groups["attribute"].Labels)
	read := tensorsOf(file)
	w.head, w.bias = read("head.weight", rows, bert.Width), read("head.bias", rows)
	return w
}

// An Asker reads queries. It is the local embedder under an adapter of its own,
// so one pass both tells what is asked and gives the vector to search by.
type Asker struct{ *embed.Tagger }

// NewAsker returns an asker that loads its model when first needed. It does no I/O.
func NewAsker(cfg embed.LocalConfig) Asker {
	return Asker{embed.NewTagger(cfg, func() *bert.Adapter { return &askers[cfg.Model()]().adapter })}
}

// likelyAttribute is the least chance of an attribute that a [Question] lists.
const likelyAttribute = 0.05

// sureKind is the chance that a kind needs if it narrows what may be recalled.
const sureKind = 0.8

// kindOf never gives [General]: Need says how likely that is, and the kind how to rank in case it is not.
func (w *askerWeights) kindOf(chances []float32) Kind {
	open := slices.Clone(chances)
	for i, kind := range w.Kinds {
		if kind == General || chances[i] < sureKind && slices.Contains([]Kind{Chatter, Recap, Agenda}, kind) || chances[i] < sureKind/2 && kind == Profile {
			open[i] = 0
		}
	}
	return w.Kinds[best(open)]
}

// Ask reads one query.
func (a Asker) Ask(ctx context.Context, said string) (Question, error) {
	vector, first, err := a.Query(ctx, said)
	if err != nil {
		return Question{}, err
	}
	w := askers[a.Model()]()
	logits := slices.Clone(w.bias)
	for i := range logits {
		logits[i] += dot(first, w.head[i*bert.Width:])
	}
	kinds, flags, attributes := softmax(logits[:len(w.Kinds)]), logits[len(w.Kinds):], softmax(logits[len(w.Kinds)+len(w.Flags):])
	has := func(flag string) bool { return flags[slices.Index(w.Flags, flag)] > 0 }
	q := Question{
		Kind: w.kindOf(kinds), Need: max(0, 1-kinds[slices.Index(w.Kinds, Chatter)]-kinds[slices.Index(w.Kinds, General)]),
		When: has("when"), Amount: has("amount"), Which: has("which"), Latest: has("latest"), Former: has("former"), Reply: has("reply"), Leans: has("leans"),
		Attributes: map[memory.Attribute]float32{}, Vector: vector,
	}
	for i, name := range builtIn().groups["attribute"].Labels {
		if chance := attributes[i+1]; chance >= likelyAttribute && memory.Attribute(name) != memory.AttributeOther {
			q.Attributes[memory.Attribute(name)] = chance
		}
	}
	return q, nil
}
