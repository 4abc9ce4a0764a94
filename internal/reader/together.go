package reader

import (
	"context"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/bert/subword"
)

// A Pair is two statements, each after the question that it answers, if any.
type Pair struct{ Earlier, Later string }

// A Weigher reads two statements as one text. It is far surer than [Compare], and far slower.
type Weigher interface {
	// Weigh returns one bearing for each pair.
	Weigh(ctx context.Context, pairs []Pair) ([]Bearing, error)
}

// comparedTokens is how much of each statement is read, as in tools/reader/targets.py.
const comparedTokens = 56

// Weigh works on all cores.
func (l Learned) Weigh(ctx context.Context, pairs []Pair) ([]Bearing, error) {
	tokenizer, err := l.Tokenizer(ctx)
	if err != nil {
		return nil, err
	}
	ids := func(s string) []int32 {
		ids, _ := tokenizer.Split(strings.ReplaceAll(s, "\n", "|"))
		return ids[:min(len(ids), comparedTokens)]
	}
	outputs, err := l.Tag(ctx, each.Map(pairs, func(pair Pair) subword.Sequence {
		s := tokenizer.Pair(append(ids("earlier"), ids(pair.Earlier)...), ids(pair.Later))
		s.To = 1
		return s
	}))
	return each.Map(outputs, func(first []float32) Bearing {
		chances := mean(first).chances("bearing")
		return Bearing{chances[1], chances[2], chances[3]}
	}), err
}
