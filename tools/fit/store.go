package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/rem-rag/remrag/internal/vec"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
)

type rerankFunc = func(ctx context.Context, query string, passages []string) ([]float32, error)

// A store holds the messages of all sets, each user apart.
type store struct {
	embedder memory.Embedder
	rerank   rerankFunc
	users    map[string]*user
}

type user struct {
	index    *retrieval.Index
	vectors  vec.Matrix
	passages []memory.Match
}

func fill(ctx context.Context, sets []*set, embedder memory.Embedder, rerank rerankFunc) (*store, error) {
	s := &store{embedder, rerank, map[string]*user{}}
	for _, set := range sets {
		byUser := map[string][]retrieval.Doc{}
		for i, m := range set.messages {
			byUser[m.User] = append(byUser[m.User], retrieval.Doc{Episode: memory.Episode{Message: m, Key: memory.Key(i + 1), Ref: m.ID}})
		}
		for name, docs := range byUser {
			u := &user{index: retrieval.NewIndex()}
			u.index.Put(docs...)
			var texts []string
			for _, d := range docs {
				for _, p := range retrieval.Passages(d.Message) {
					texts, u.passages = append(texts, p.Text), append(u.passages, memory.Match{Key: d.Key, Span: p.Span})
				}
			}
			vectors, err := embedder.EmbedDocuments(ctx, texts)
			if err != nil {
				return nil, err
			}
			for _, v := range vectors {
				u.vectors.Append(vec.Quantize(v))
			}
			s.users[set.name+"/"+name] = u
		}
	}
	return s, nil
}

func (s *store) ask(ctx context.Context, _ *question, query memory.Query) (memory.Answer, error) {
	u := s.users[query.User]
	v, err := s.embedder.EmbedQuery(ctx, query.Text)
	if err != nil {
		return memory.Answer{}, err
	}
	similar := slices.Clone(u.passages)
	for i, cosine := range u.vectors.Cosines(vec.Quantize(v), nil) {
		similar[i].Score = cosine
	}
	slices.SortStableFunc(similar, func(a, b memory.Match) int { return cmp.Compare(b.Score, a.Score) })
	r, err := u.index.Recall(ctx, retrieval.Request{Query: query, Similar: similar[:min(len(similar), retrieval.SimilarPassages)], Rerank: s.rerank})
	return memory.Answer{Prompt: r.Prompt, Evidence: r.Evidence}, err
}

func (s *store) close() error { return nil }
