package retrieval

import (
	"cmp"
	"context"
	"slices"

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
		answer, err := q.answer(ctx)
		if err != nil {
			return memory.Selected{}, err
		}
		exhausted := len(answer.Evidence) < k || k == valid.MaxEvidence
		matches := slices.DeleteFunc(answer.Evidence, func(item memory.Evidence) bool {
			return item.Layer != memory.LayerEpisodic || item.Score == 0 || s.Current && item.Outdated
		})
		if len(matches) >= want || exhausted {
			messages, err := q.messagesOf(ctx, matches[:min(want, len(matches))], standsFor)
			return memory.Selected{Messages: messages, Degraded: answer.Degraded}, err
		}
	}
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

func (q *query) messagesOf(ctx context.Context, evidence []memory.Evidence, standsFor map[memory.Key]memory.Key) (messages []memory.ScoredMessage, err error) {
	err = q.DB.Read(ctx, func(tx *sqldb.Tx) error {
		for _, item := range evidence {
			// There is none if it was erased since the query.
			episodes, err := episodic.Get(tx, q.user, cmp.Or(standsFor[item.Key], item.Key))
			if err != nil {
				return err
			}
			for _, episode := range episodes {
				if q.Withhold != nil {
					episode.Text = q.Withhold(episode.Key, episode.Time, episode.Text)
				}
				messages = append(messages, memory.ScoredMessage{Episode: episode, Score: item.Score, Outdated: item.Outdated})
			}
		}
		return nil
	})
	return messages, err
}
