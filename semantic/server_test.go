package semantic_test

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/store/servers/servertest"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/semantic/qdrant"
)

const contractWidth = 32

// A vectorIndex is what the embedded scans and a server have in common.
type vectorIndex interface {
	Apply(ctx context.Context, changes []semantic.Change) error
	Drop(ctx context.Context, user int64) error
	Search(ctx context.Context, user int64, query []int8, filter memory.Filter, limit int) ([]memory.Match, error)
}

type scans map[int64]*semantic.Scan

func (s scans) Apply(_ context.Context, changes []semantic.Change) error {
	for _, c := range changes {
		s[c.User] = cmp.Or(s[c.User], new(semantic.Scan))
		s[c.User].Remove(c.Keys...)
		for _, e := range c.Encodings {
			s[c.User].Put(e)
		}
	}
	return nil
}

func (s scans) Drop(_ context.Context, user int64) error {
	s[user] = new(semantic.Scan)
	return nil
}

func (s scans) Search(_ context.Context, user int64, query []int8, filter memory.Filter, limit int) ([]memory.Match, error) {
	return s[user].Search(query, filter, limit), nil
}

func TestVectorContractOfTheScan(t *testing.T) { vectorContract(t, scans{}) }

func TestVectorContractOfQdrant(t *testing.T) {
	index, err := qdrant.New(servertest.URL(t, servertest.Qdrant), servertest.Namespace())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(index.Destroy(context.Background()), index.Close()); err != nil {
			t.Error(err)
		}
	})
	ctx := t.Context()
	if _, err := index.Search(ctx, 1, make([]int8, contractWidth), memory.Filter{}, 1); !errors.Is(err, memory.ErrNotFound) {
		t.Errorf("Search without a collection = %v, want not found", err)
	}
	err = errors.Join(index.Drop(ctx, 1), index.Create(ctx, contractWidth), index.Create(ctx, contractWidth))
	if width, widthErr := index.Width(ctx); err != nil || widthErr != nil || width != contractWidth {
		t.Fatalf("Width = %d, %v after %v", width, widthErr, err)
	}
	vectorContract(t, index)
}

// vectorContract compares an index with a plain list, through random changes of two users.
func vectorContract(t *testing.T, index vectorIndex) {
	r, ctx := rand.New(rand.NewPCG(3, 4)), t.Context()
	start := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	vector := func() []int8 {
		v := make([]int8, contractWidth)
		for i := range v {
			v[i] = int8(r.IntN(255) - 127)
		}
		return v
	}
	projects, tags := []string{"", "", "p", "q\x00"}, [][]string{nil, {"a"}, {"b c", "a"}}
	filters := []memory.Filter{{}, {Project: "p"}, {Tags: tags[1]}, {Project: "q\x00", Tags: tags[2]}, {AsOf: start.Add(time.Microsecond)}}
	held := map[int64]map[memory.Key]semantic.Encoding{1: {}, 1<<47 - 1: {}}
	for round := range 8 {
		var changes []semantic.Change
		for _, user := range []int64{1, 1<<47 - 1} {
			c := semantic.Change{User: user}
			for _, n := range r.Perm(30)[:12] {
				e := semantic.Encoding{
					Key: memory.Key(n + 1), Time: start.Add(time.Duration(r.IntN(3)) * time.Microsecond),
					Project: projects[r.IntN(len(projects))], Tags: tags[r.IntN(len(tags))],
				}
				for i := range r.IntN(4) {
					e.Passages = append(e.Passages, memory.Passage{Span: memory.Span{Start: 10 * i, End: 10*i + round + 1}, Vector: vector()})
				}
				if c.Keys, held[user][e.Key] = append(c.Keys, e.Key), e; len(e.Passages) > 0 {
					c.Encodings = append(c.Encodings, e)
				}
			}
			changes = append(changes, c)
		}
		err := index.Apply(ctx, changes)
		if round == 5 {
			err = errors.Join(err, index.Drop(ctx, 1))
			clear(held[1])
		}
		if err != nil {
			t.Fatal(err)
		}
		query := vector()
		for user, encodings := range held {
			for _, filter := range filters {
				want := nearestOf(encodings, query, filter, 20)
				got, err := index.Search(ctx, user, query, filter, 20)
				if err != nil || !slices.EqualFunc(got, want, func(a, b memory.Match) bool {
					return a.Key == b.Key && a.Span == b.Span && math.Abs(float64(a.Score-b.Score)) < 1e-5
				}) {
					t.Fatalf("round %d, user %d, filter %+v:\n got %v, %v\nwant %v", round, user, filter, got, err, want)
				}
			}
		}
	}
}

func nearestOf(encodings map[memory.Key]semantic.Encoding, query []int8, filter memory.Filter, limit int) (matches []memory.Match) {
	for _, e := range encodings {
		for _, p := range e.Passages {
			if filter.Admits(e.Project, e.Tags, e.Time) {
				matches = append(matches, memory.Match{Key: e.Key, Span: p.Span, Score: vec.Cosine(query, p.Vector)})
			}
		}
	}
	slices.SortFunc(matches, func(a, b memory.Match) int { return cmp.Compare(b.Score, a.Score) })
	return matches[:min(len(matches), limit)]
}
