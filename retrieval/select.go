package retrieval

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// Select ranks as [Retriever.Answer] does, but returns whole messages and nothing else.
// In place of s.Where it takes only, the messages that pass it, and those of them that are archived.
func (r *Retriever) Select(ctx context.Context, caller Caller, s memory.Selection, only map[memory.Key]bool, archived []memory.Key) (memory.Selected, error) {
	standsFor, err := r.addTwins(ctx, caller, s.Query.User, only, archived)
	if err != nil {
		return memory.Selected{}, err
	}
	want := cmp.Or(s.Query.K, defaultK)
	// Summaries and outdated statements take places in the evidence; ask again until enough are left.
	for k := want; ; k = min(4*k, valid.MaxEvidence) {
		q := r.newQuery(caller, s.Query)
		q.Query.K, q.Only = k, only
		var matches, rules []memory.ScoredMessage
		q.inspect = func(evidence []memory.Evidence) {
			if matches = q.matchesIn(evidence, s.Current); s.Rules {
				rules = q.rulesInForce()
			}
		}
		answer, err := q.answer(ctx)
		if err != nil {
			return memory.Selected{}, err
		}
		selected := memory.Selected{Degraded: answer.Degraded}
		if selected.Messages, err = q.fetch(ctx, matches, want, standsFor, s.Skip); err != nil {
			return selected, err
		}
		if len(selected.Messages) == want || len(answer.Evidence) < k || k == valid.MaxEvidence {
			selected.Rules, err = q.fetch(ctx, rules, want, standsFor, s.Skip)
			return selected, err
		}
	}
}

// matchesIn returns the ranked messages among the evidence, each with only the key of its episode.
func (q *query) matchesIn(evidence []memory.Evidence, current bool) (matches []memory.ScoredMessage) {
	for _, item := range evidence {
		if item.Layer == memory.LayerEpisodic && item.Score > 0 && (!current || !item.Outdated) {
			matches = append(matches, memory.ScoredMessage{Episode: memory.Episode{Key: item.Key}, Score: item.Score, Outdated: item.Outdated, Replaced: q.replacedIn(item.Key)})
		}
	}
	return matches
}

func (q *query) replacedIn(key memory.Key) (texts []string) {
	if q.Standing == nil {
		return nil
	}
	for _, statement := range q.Standing(key) {
		if !statement.Until.IsZero() {
			texts = append(texts, statement.Text)
		}
	}
	return texts
}

// rulesInForce is [query.matchesIn] for the messages that state rules.
func (q *query) rulesInForce() (rules []memory.ScoredMessage) {
	newest := slices.SortedFunc(slices.Values(q.Rules), func(a, b Rule) int { return cmp.Compare(b.Key, a.Key) })
	listed := map[memory.Key]bool{}
	for _, vital := range []bool{true, false} {
		for _, rule := range newest {
			if rule.Safety == vital && !listed[rule.Key] && (q.Only == nil || q.Only[rule.Key]) {
				listed[rule.Key] = true
				rules = append(rules, memory.ScoredMessage{Episode: memory.Episode{Key: rule.Key}, Vital: vital, Replaced: q.replacedIn(rule.Key)})
			}
		}
	}
	return rules
}

// addTwins adds to only each message that one of archived was merged into.
// That one is then ranked in its place, and standsFor leads back.
func (r *Retriever) addTwins(ctx context.Context, caller Caller, name string, only map[memory.Key]bool, archived []memory.Key) (standsFor map[memory.Key]memory.Key, err error) {
	if len(archived) == 0 {
		return nil, nil
	}
	standsFor = map[memory.Key]memory.Key{}
	err = r.DB.Read(ctx, func(tx *sqldb.Tx) error {
		user, err := journal.Lookup(tx, caller.Tenant, name)
		if err != nil {
			return err
		}
		fades, err := episodic.Fades(tx, user.ID, archived)
		for _, key := range archived {
			if twin := fades[key].Twin; twin != 0 && !only[twin] {
				only[twin], standsFor[twin] = true, key
			}
		}
		return err
	})
	return standsFor, err
}

// fetch returns the first of wanted that are not skipped, up to limit, with their whole episodes.
func (q *query) fetch(ctx context.Context, wanted []memory.ScoredMessage, limit int, standsFor map[memory.Key]memory.Key, skip func(memory.Episode) bool) (messages []memory.ScoredMessage, err error) {
	err = q.DB.Read(ctx, func(tx *sqldb.Tx) error {
		for _, m := range wanted {
			if len(messages) == limit {
				break
			}
			// There is none if it was erased since the query.
			episodes, err := episodic.Get(tx, q.user, cmp.Or(standsFor[m.Key], m.Key))
			if err != nil {
				return err
			}
			for _, m.Episode = range episodes {
				if q.Withhold != nil {
					if told := q.Withhold(m.Key, m.Time, m.Text); told != m.Text {
						m.Text, m.Replaced = told, slices.DeleteFunc(m.Replaced, func(said string) bool { return !strings.Contains(told, said) })
					}
				}
				if skip == nil || !skip(m.Episode) {
					messages = append(messages, m)
				}
			}
		}
		return nil
	})
	return messages, err
}
