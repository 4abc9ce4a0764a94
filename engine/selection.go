package engine

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
	"github.com/rem-rag/remrag/semantic"
)

// Messages yields all of a user's messages in order of arrival, or an error and no more.
func (e *Engine) Messages(ctx context.Context, user string) iter.Seq2[memory.Episode, error] {
	return func(yield func(memory.Episode, error) bool) {
		listing := memory.Listing{User: user, Paging: memory.Paging{Limit: maxPageSize}}
		for {
			page, err := e.List(ctx, listing)
			if err != nil {
				yield(memory.Episode{}, err)
				return
			}
			for _, episode := range page.Items {
				if !yield(episode, nil) {
					return
				}
			}
			if listing.Cursor = page.Next; page.Next == "" {
				return
			}
		}
	}
}

// Select ranks as [Engine.Query] does, but returns whole messages and nothing
// else. A selection with a test reads all of the user's messages.
func (e *Engine) Select(ctx context.Context, s memory.Selection) (memory.Selected, error) {
	if err := cmp.Or(e.mayRead(s.Query.User), validateQuery(s.Query)); err != nil {
		return memory.Selected{}, err
	}
	only, standsFor, err := e.passing(ctx, s)
	if err != nil || only != nil && len(only) == 0 {
		return memory.Selected{}, err
	}
	want := e.withQueryDefaults(s.Query).K
	// Summaries and outdated statements take places in the evidence; ask again until enough are left.
	for q, k := s.Query, want; ; k = min(4*k, maxEvidence) {
		q.K = k
		answer, err := e.query(ctx, q, only)
		if err != nil {
			return memory.Selected{}, err
		}
		exhausted := len(answer.Evidence) < k || k == maxEvidence
		matches := slices.DeleteFunc(answer.Evidence, func(item memory.Evidence) bool {
			return item.Layer != memory.LayerEpisodic || item.Score == 0 || s.Current && item.Outdated
		})
		if len(matches) >= want || exhausted {
			messages, err := e.messagesOf(ctx, q.User, matches[:min(want, len(matches))], standsFor)
			return memory.Selected{Messages: messages, Degraded: answer.Degraded}, err
		}
	}
}

// passing returns the keys to rank for a selection, or nil if it has no test.
// A message that passes may have been merged into one that does not. That one is
// then ranked in its place, and standsFor leads back.
func (e *Engine) passing(ctx context.Context, s memory.Selection) (keys map[memory.Key]bool, standsFor map[memory.Key]memory.Key, err error) {
	if s.Where == nil {
		return nil, nil, nil
	}
	keys, standsFor = map[memory.Key]bool{}, map[memory.Key]memory.Key{}
	var archived []memory.Key
	for episode, err := range e.Messages(ctx, s.Query.User) {
		if err != nil {
			return nil, nil, err
		}
		if !s.Where(episode) {
			continue
		}
		if keys[episode.Key] = true; episode.Archived {
			archived = append(archived, episode.Key)
		}
	}
	err = e.read(ctx, s.Query.User, func(tx *sqldb.Tx, user journal.User) error {
		fades, err := episodic.Fades(tx, user.ID, archived)
		for _, key := range archived {
			if twin := fades[key].Twin; twin != 0 && !keys[twin] {
				keys[twin], standsFor[twin] = true, key
			}
		}
		return err
	})
	return keys, standsFor, err
}

func (e *Engine) messagesOf(ctx context.Context, name string, evidence []memory.Evidence, standsFor map[memory.Key]memory.Key) (messages []memory.ScoredMessage, err error) {
	err = e.read(ctx, name, func(tx *sqldb.Tx, user journal.User) error {
		for _, item := range evidence {
			// There is none if it was erased since the query.
			episodes, err := episodic.Get(tx, user, cmp.Or(standsFor[item.Key], item.Key))
			if err != nil {
				return err
			}
			for _, episode := range episodes {
				messages = append(messages, memory.ScoredMessage{Episode: episode, Score: item.Score, Outdated: item.Outdated})
			}
		}
		return nil
	})
	return messages, err
}

// narrowed returns sources for a query that may see only a.Only. No index on a
// server takes a list of keys, so the user's vectors are scanned in memory.
func (a *asking) narrowed(sources []source) []source {
	for i, s := range sources {
		if a.Only != nil && s.signal == memory.SignalVectors {
			sources[i].parts, sources[i].gather = []mind.AnyPart{semantic.ScanPart}, gatherSimilarAmong
		}
	}
	return sources
}

func gatherSimilarAmong(_ context.Context, a *asking) error {
	if a.vector != nil {
		a.Similar = semantic.ScanPart.Of(a.mind).SearchAmong(a.Only, a.vector, a.Query.Filter(), retrieval.SimilarPassages)
	}
	return nil
}
