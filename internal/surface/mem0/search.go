package mem0

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

type searching struct {
	criteria
	Query         string  `json:"query"`
	TopK          *int    `json:"top_k"`
	Limit         *int    `json:"limit"`
	Threshold     float64 `json:"threshold"`
	Rerank        bool    `json:"rerank"`
	ReferenceDate moment  `json:"reference_date"`
	// KeywordSearch changes nothing, since every search uses keywords and meaning.
	KeywordSearch bool `json:"keyword_search"`
}

func (c call) search(ctx context.Context, in searching) (any, error) {
	f, err := in.filter()
	k := *cmp.Or(in.TopK, in.Limit, new(10))
	switch {
	case err != nil:
		return nil, err
	case in.Query == "":
		return nil, valid.Errorf("query", "it is blank; give one")
	case k < 1 || k > maxItems:
		return nil, valid.Errorf("top_k", "it is %d; give 1 to %d", k, maxItems)
	case in.Threshold < 0 || in.Threshold > 1:
		return nil, valid.Errorf("threshold", "it is %v; give 0 to 1", in.Threshold)
	}
	selection := memory.Selection{Query: memory.Query{Text: in.Query, K: k, Now: in.ReferenceDate.Time}, Current: in.LatestOnly}
	if in.Rerank {
		selection.Query.Effort = memory.EffortDeep
	}
	if !f.whole {
		selection.Where = func(e memory.Episode) bool { return f.admits(new(recordOf(e))) }
	}
	selection.Skip = func(e memory.Episode) bool {
		r := recordOf(e)
		// Frameworks add a prompt, and then search with it.
		return c.hides(in.criteria, r) || r.passing && r.Role == memory.RoleUser && strings.Contains(in.Query, strings.TrimSpace(r.Memory))
	}
	found, err := c.rank(ctx, f, selection)
	if err != nil {
		return nil, err
	}
	found.Messages = slices.DeleteFunc(found.Messages, func(m memory.ScoredMessage) bool { return m.Score < in.Threshold })
	records := arrange(found, k)
	results, err := onlyFields(records, in.Fields)
	return struct {
		Results  any      `json:"results"`
		Degraded []string `json:"degraded,omitempty"`
	}{results, each.Distinct(found.Degraded)}, err
}

// rank returns the best matches among all the users that f reaches and, if that is one, their rules.
func (c call) rank(ctx context.Context, f filter, selection memory.Selection) (all memory.Selected, err error) {
	users, err := c.usersOf(ctx, f)
	if err != nil {
		return all, err
	}
	selection.Rules = len(users) == 1
	for _, selection.Query.User = range users {
		selected, err := c.engine.Select(ctx, selection)
		if err != nil {
			return all, err
		}
		best := append(all.Messages, selected.Messages...)
		slices.SortStableFunc(best, func(a, b memory.ScoredMessage) int { return cmp.Compare(b.Score, a.Score) })
		all = memory.Selected{Messages: best[:min(len(best), selection.Query.K)], Rules: selected.Rules, Degraded: append(all.Degraded, selected.Degraded...)}
	}
	return all, nil
}

// arrange returns up to k records: the matches that hold, then rules, then the
// outdated. Needs of the body displace any match but the best, and other rules
// up to a quarter of them. No score is above the one before it, since clients sort.
func arrange(found memory.Selected, k int) []record {
	ruled := each.By(found.Rules, func(m memory.ScoredMessage) string { return m.Ref })
	var current, outdated, rules []memory.ScoredMessage
	for _, m := range found.Messages {
		if _, isRule := ruled[m.Ref]; m.Outdated && !isRule {
			outdated = append(outdated, m)
		} else {
			current = append(current, m)
		}
	}
	for _, rule := range found.Rules {
		if !slices.ContainsFunc(current[:min(1, len(current))], func(m memory.ScoredMessage) bool { return m.Ref == rule.Ref }) {
			rules = append(rules, rule)
		}
	}
	best := min(1, len(current))
	vital := each.Count(rules, func(m memory.ScoredMessage) bool { return m.Vital })
	chosen := map[string]bool{}
	for _, m := range slices.Concat(current[:best], rules[:min(len(rules), vital+k/4)], current[best:], rules, outdated) {
		if len(chosen) < k {
			chosen[m.Ref] = true
		}
	}
	records, ceiling := []record{}, 1.0
	for _, m := range slices.Concat(current, rules, outdated) {
		if !chosen[m.Ref] {
			continue
		}
		delete(chosen, m.Ref)
		ceiling = min(ceiling, cmp.Or(m.Score, 1))
		r := recordOf(m.Episode)
		_, r.Rule = ruled[m.Ref]
		r.Memory, r.Score, r.Outdated = marked(m), ceiling, m.Outdated
		records = append(records, r)
	}
	return records
}

const outdatedMark = "[outdated] "

// marked returns a message's text with a mark on what no longer holds, since frameworks pass on nothing but the text.
func marked(m memory.ScoredMessage) string {
	text := m.Text
	for _, statement := range m.Replaced {
		text = strings.Replace(text, statement, outdatedMark+statement, 1)
	}
	if m.Outdated && text == m.Text {
		return outdatedMark + text
	}
	return text
}
