package engine

import (
	"context"
	"fmt"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// The language of a store is judged by its latest languageSample messages, if it can be told of at least leastSample.
const languageSample, leastSample = 100, 3

// LanguageAdvice says how to switch, if people mostly write what the models in use do not understand. Else it is "".
func (e *Engine) LanguageAdvice(ctx context.Context, scope memory.Scope) (string, error) {
	owners, err := e.owners(scope.User)
	if err != nil || e.readsMultilingual() {
		return "", err
	}
	latest, err := sqldb.Read(ctx, e.db, func(tx *sqldb.Tx) ([]string, error) { return episodic.LatestWords(tx, owners, languageSample) })
	known := each.Where(each.Map(latest, text.LanguageOf), func(l text.Language) bool { return l != "" })
	foreign := each.Count(known, text.Language.Foreign)
	if err != nil || len(known) < leastSample || 2*foreign <= len(known) {
		return "", err
	}
	step := "run `remrag reindex --embedder multilingual` (a 476 MB download), and restart without any other REMRAG_EMBEDDER"
	if e.embedder != nil && e.embedder.Model() != embed.LocalModel {
		step = "set REMRAG_READER=multilingual (a 476 MB download), and restart"
	}
	return fmt.Sprintf("%d of the last %d messages are not in English, so their rules and facts are missed; %s", foreign, len(latest), step), nil
}
