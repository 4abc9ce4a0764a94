package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/claims"
)

// measure prints how the built-in cues and reader together do.
func measure(ctx context.Context, reader embed.PairReader, personas, chats []persona, mistakes bool) error {
	var said, caught, wrong [256]int // by mark; a chat's statements have none
	pairsRead := 0
	for _, p := range slices.Concat(personas, chats) {
		for i, later := range p {
			earlier := p[:i]
			if later.mark != 0 {
				earlier = slices.DeleteFunc(slices.Clone(p), func(s *statement) bool { return s.mark != '=' })
			}
			leads := bestLeads(earlier, later)
			old, err := replacedBy(ctx, reader, leads, len(earlier))
			if err != nil {
				return err
			}
			right := old == nil && later.mark != '>' || old != nil && later.mark == '>' && old.matter == later.matter
			switch said[later.mark]++; {
			case old != nil && right:
				caught[later.mark]++
			case old != nil:
				wrong[later.mark]++
			}
			if later.mark == 0 {
				pairsRead += len(leads)
			}
			if mistakes && !right {
				fmt.Printf("%c %d leads: %q replaced %q\n", cmp.Or(later.mark, '~'), len(leads), later.text, cmp.Or(old, new(statement)).text)
			}
		}
	}
	for _, row := range []struct {
		name     string
		part, of int
	}{
		{"replacements caught", caught['>'], said['>']},
		{"replacements that closed the wrong statement", wrong['>'], said['>']},
		{"compatible statements that closed one", wrong['+'], said['+']},
		{"unrelated statements that closed one", wrong['='], said['=']},
		{"claims in chats that closed one", wrong[0], said[0]},
		{"pairs read for each claim in chats", pairsRead, said[0]},
	} {
		fmt.Printf("%5.1f%% of %d: %s\n", 100*float64(row.part)/float64(row.of), row.of, row.name)
	}
	return nil
}

type lead struct {
	claims.Lead
	old   *statement
	texts [2]string
}

func bestLeads(earlier []*statement, later *statement) []lead {
	var leads []lead
	for _, old := range earlier {
		if old == later || old.mark == 0 && old.matter == later.matter {
			continue
		}
		for _, a := range old.claims {
			for _, b := range later.claims {
				x, y := claims.Prepare(a, "", true), claims.Prepare(b, "", true)
				if _, found := claims.Screen(&x, &y, vec.Cosine(old.vector, later.vector)); found.Promise > 0 {
					leads = append(leads, lead{found, old, [2]string{a.Text, b.Text}})
				}
			}
		}
	}
	slices.SortStableFunc(leads, func(a, b lead) int { return cmp.Compare(b.Promise, a.Promise) })
	return leads[:min(len(leads), claims.MaxLeads)]
}

// replacedBy returns the statement that the best lead closes among so many, or nil.
func replacedBy(ctx context.Context, reader embed.PairReader, leads []lead, crowd int) (old *statement, err error) {
	pairs := make([][2]string, len(leads))
	for i, l := range leads {
		pairs[i] = l.texts
	}
	odds, err := reader.ReadPairs(ctx, pairs)
	var best claims.Verdict
	for i, read := range odds {
		if verdict := leads[i].Verdict(read).Among(crowd); verdict.Relation == claims.Replaces && verdict.Beats(best) {
			old, best = leads[i].old, verdict
		}
	}
	return old, err
}

// only returns the personas whose numbers pass a test.
func only(personas []persona, keep func(int) bool) (kept []persona) {
	for n, p := range personas {
		if keep(n) {
			kept = append(kept, p)
		}
	}
	return kept
}
