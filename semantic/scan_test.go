package semantic

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/memory"
)

func TestScanAgreesWithBruteForceThroughChanges(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	vector := func() []int8 {
		v := make([]int8, 48)
		for i := range v {
			v[i] = int8(r.IntN(255) - 127)
		}
		return v
	}
	var scan Scan
	held := map[memory.Key]Encoding{}
	for range 600 {
		key := memory.Key(r.IntN(60))
		delete(held, key)
		if r.IntN(3) == 0 {
			scan.Remove(key)
		} else {
			e := Encoding{Key: key, Project: []string{"", "a", "b"}[r.IntN(3)]}
			for i := range r.IntN(4) {
				e.Passages = append(e.Passages, memory.Passage{Span: memory.Span{Start: i, End: i + 1}, Vector: vector()})
			}
			held[key] = e
			var err error
			if e.Passages, err = unpackPassages(PassageBytes(e.Passages)); err != nil {
				t.Fatal(err)
			}
			scan.Put(e)
		}
		query := vector()
		var want []memory.Match
		for _, e := range held {
			for _, p := range e.Passages {
				if e.Project != "b" {
					want = append(want, memory.Match{Key: e.Key, Span: p.Span, Score: vec.Cosine(query, p.Vector)})
				}
			}
		}
		slices.SortFunc(want, func(a, b memory.Match) int { return cmp.Compare(b.Score, a.Score) })
		if got := scan.Search(query, memory.Filter{Project: "a"}, 5); !slices.Equal(got, want[:min(5, len(want))]) {
			t.Fatalf("got %v, want the head of %v", got, want)
		}
	}
}
