package semantic

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/store/table"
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

// The vectors are a mix of some topics and their own noise, as embeddings are.
func TestSketchesKeepNearlyAllOfTheClosest(t *testing.T) {
	for _, width := range []int{96, 384, 1024} {
		r := rand.New(rand.NewPCG(3, uint64(width)))
		random := func() []float32 {
			v := make([]float32, width)
			for i := range v {
				v[i] = r.Float32() - 0.5
			}
			return v
		}
		var topics [][]float32
		for range 100 {
			topics = append(topics, random())
		}
		vector := func() []int8 {
			v, a, b := random(), topics[r.IntN(len(topics))], topics[r.IntN(len(topics))]
			for i := range v {
				v[i] += a[i] + b[i]/2
			}
			return vec.Quantize(v)
		}
		var records []table.Record[scanRow]
		for key := range memory.Key(12_000) {
			records = appendRecords(records, Encoding{Key: key, Project: []string{"", "other"}[key%10/9], Passages: []memory.Passage{{Vector: vector()}}})
		}
		var scan Scan
		scan.table.Put(nil, records)
		found := 0
		for range 20 {
			query := vector()
			c := nearestPassages{probe: vec.NewProbe(query), limit: 10, floor: -2}
			c.bySketch(scan.table.Segments(), 160)
			c.trim()
			for _, want := range scan.Search(query, memory.Filter{}, 10) {
				found += vec.Bit[int](slices.ContainsFunc(c.best, func(p scored) bool { return p.Key() == want.Key && p.score == want.Score }))
			}
		}
		if found < 196 {
			t.Errorf("width %d: found %d of the 200 closest", width, found)
		}
	}
}
