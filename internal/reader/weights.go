package reader

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"math"
	"slices"
	"sync"

	"github.com/rem-rag/remrag/internal/model/bert"
	"github.com/rem-rag/remrag/internal/model/bert/kernel"
	"github.com/rem-rag/remrag/internal/model/bert/safetensors"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/vec"
)

// tools/reader/train.py writes the adapters, with heads in the order that headsFile gives.
var (
	//go:embed reader.safetensors
	adapterFile []byte
	//go:embed multilingual-reader.safetensors
	multilingualAdapterFile []byte
	//go:embed heads.json
	headsFile []byte
)

// The network's dimensions, as in tools/reader/network.py. A token's outputs are
// its labels, its topic and its traits.
const (
	adapterRank                        = 32
	labelWidth, topicWidth, traitWidth = 128, 256, 64
	outputWidth                        = labelWidth + topicWidth + traitWidth
	hiddenWidth, comparedWidth         = 64, 4*traitWidth + 1
	cosineWeight                       = 10
)

// A group is labels of which a span has one. Their logits start at column.
type group struct {
	Name   string
	Labels []string
	column int
}

type weights struct {
	marks  map[string]int // the column of each label that a single token has or lacks
	groups map[string]group

	// Both adapters give meanings in one space, so one network compares them.
	hidden                   []float32 // a row for each input
	hiddenBias, out, outBias []float32
}

// must panics if the embedded files disagree with the code, which any test would show.
func must(err error) {
	if err != nil {
		panic("the built-in reader: " + err.Error())
	}
}

// tensorsOf returns a function that reads the tensors of an embedded file.
func tensorsOf(embedded []byte) func(name string, shape ...int) []float32 {
	file, err := safetensors.Open(bytes.NewReader(embedded), int64(len(embedded)))
	must(err)
	return func(name string, shape ...int) []float32 {
		tensor, err := file.Tensor(name, shape...)
		must(err)
		values := make([]float32, tensor.Len())
		must(tensor.Read(values, 0))
		return values
	}
}

// adapters holds the reader's adapter for each local model.
var adapters = map[string]func() *bert.Adapter{embed.LocalModel: adapterIn(adapterFile), embed.MultilingualModel: adapterIn(multilingualAdapterFile)}

func adapterIn(file []byte) func() *bert.Adapter {
	return sync.OnceValue(func() *bert.Adapter {
		read := tensorsOf(file)
		return &bert.Adapter{
			File: file, Rank: adapterRank,
			Head: slices.Concat(read("labels.weight", labelWidth, bert.Width), read("topic.weight", topicWidth, bert.Width), read("traits.weight", traitWidth, bert.Width)),
			Bias: append(read("labels.bias", labelWidth), make([]float32, topicWidth+traitWidth)...),
		}
	})
}

var builtIn = sync.OnceValue(func() *weights {
	var heads struct {
		Marks  []string
		Groups []group
	}
	must(json.Unmarshal(headsFile, &heads))
	w := &weights{marks: map[string]int{}, groups: map[string]group{}}
	for column, name := range heads.Marks {
		w.marks[name] = column
	}
	column := len(heads.Marks)
	for _, g := range heads.Groups {
		g.column, column = column, column+len(g.Labels)
		w.groups[g.Name] = g
	}

	read := tensorsOf(adapterFile)
	w.hidden, w.hiddenBias = kernel.Aligned[float32](comparedWidth*hiddenWidth), read("hidden.bias", hiddenWidth)
	for i, x := range read("hidden.weight", hiddenWidth, comparedWidth) {
		w.hidden[i%comparedWidth*hiddenWidth+i/comparedWidth] = x
	}
	w.out, w.outBias = read("out.weight", 3, hiddenWidth), read("out.bias", 3)
	return w
})

// A Meaning is a statement in the form in which it is compared with others.
// Statements on one matter have topics with a high cosine.
type Meaning struct{ Topic, Traits []int8 }

// meaningOf takes the mean outputs of a statement's tokens.
func meaningOf(mean []float32) Meaning {
	m := Meaning{Topic: vec.Quantize(mean[labelWidth:][:topicWidth]), Traits: make([]int8, traitWidth)}
	for i, x := range mean[labelWidth+topicWidth:] {
		m.Traits[i] = int8(math.Round(math.MaxInt8 * math.Tanh(float64(x))))
	}
	return m
}

// A Bearing holds the chances of what a statement does to an earlier one.
type Bearing struct{ Replaces, Restates, Fulfils float32 }

// Compare takes two statements' traits, and the cosine of their topics. It needs
// no download and takes microseconds, so it may run inside a transaction.
func Compare(earlier, later []int8, cosine float32) Bearing {
	var inputs [comparedWidth]float32
	for i := range traitWidth {
		a, b := float32(earlier[i])/math.MaxInt8, float32(later[i])/math.MaxInt8
		inputs[i], inputs[traitWidth+i], inputs[2*traitWidth+i], inputs[3*traitWidth+i] = a, b, a*b, max(a-b, b-a)
	}
	inputs[comparedWidth-1] = cosineWeight * cosine
	w := builtIn()
	var hidden [hiddenWidth]float32
	kernel.Best().Combine(hidden[:], inputs[:], w.hidden)
	for i, bias := range w.hiddenBias {
		hidden[i] = max(hidden[i]+bias, 0)
	}
	var logits [4]float32 // the first is for no bearing at all
	for i, bias := range w.outBias {
		logits[i+1] = cosineWeight*cosine + dot(hidden[:], w.out[i*hiddenWidth:]) + bias
	}
	chances := softmax(logits[:])
	return Bearing{chances[1], chances[2], chances[3]}
}

// dot keeps four sums, so that no addition waits for the one before.
func dot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	for i, x := range a {
		s0 += x * b[i]
	}
	return s0 + s1 + s2 + s3
}

func softmax(logits []float32) []float32 {
	chances, top, sum := make([]float32, len(logits)), slices.Max(logits), float32(0)
	for i, x := range logits {
		chances[i] = float32(math.Exp(float64(x - top)))
		sum += chances[i]
	}
	for i := range chances {
		chances[i] /= sum
	}
	return chances
}

func sigmoid(logit float32) float32 { return float32(1 / (1 + math.Exp(float64(-logit)))) }
