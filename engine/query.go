package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/retrieval"
	"github.com/rem-rag/remrag/semantic"
)

// An asking is one query while its sources are gathered.
type asking struct {
	retrieval.Request
	user journal.User
	mind *mind.Mind
	// newest, unless 0, is the last message that the first page of a search saw.
	newest memory.Key
	// vector is the query's embedding, or nil.
	vector   []int8
	degraded []string
	timings  map[string]float64

	vectorRoute, graphRoute route
}

func (a *asking) uses(signal memory.Signal) bool { return !slices.Contains(a.Query.Without, signal) }

// timed records how long a stage took, in milliseconds.
func (a *asking) timed(stage string, start time.Time) {
	a.timings[stage] = float64(time.Since(start).Microseconds()) / 1000
}

// A source fills in its share of a request. If it fails the query goes on
// without it, and names it as degraded.
type source struct {
	name string
	// signal, if set, lets a query leave the source out.
	signal memory.Signal
	// parts are what gather needs of the user's mind.
	parts  []mind.AnyPart
	gather func(context.Context, *asking) error
}

func (e *Engine) sources() []source {
	return []source{
		{name: "vectors", signal: memory.SignalVectors, gather: e.gatherSimilar},
		{name: "facts", signal: memory.SignalFacts, parts: []mind.AnyPart{semantic.LedgerPart}, gather: e.gatherFacts},
		{name: "procedures", parts: []mind.AnyPart{procedural.BookPart}, gather: e.gatherProcedures},
		{name: "summaries", gather: gatherSummaries},
		{name: "importance", signal: memory.SignalImportance, parts: []mind.AnyPart{consolidation.UsagePart, semantic.LedgerPart}, gather: gatherStrength},
		{name: "archive", signal: memory.SignalArchive, gather: e.gatherArchive},
		{name: "working", gather: e.gatherSession},
		{name: "reranker", gather: e.gatherReranker},
		{name: "graph", signal: memory.SignalGraph, parts: []mind.AnyPart{graphmem.AssociationsPart}, gather: e.gatherLinks},
	}
}

// Query returns the block for an agent's next reply, and the evidence behind
// it. The same store, query and Now give the same block.
func (e *Engine) Query(ctx context.Context, q memory.Query) (memory.Answer, error) {
	return e.query(ctx, q, nil)
}

// query answers from the messages in only, or from all if that is nil.
func (e *Engine) query(ctx context.Context, q memory.Query, only map[memory.Key]bool) (memory.Answer, error) {
	start := time.Now()
	if err := cmp.Or(e.mayRead(q.User), validateQuery(q)); err != nil {
		return memory.Answer{}, err
	}
	redacted := memory.Redacted{}
	q, err := e.cleanQuery(q, redacted)
	if err != nil {
		return memory.Answer{}, err
	}
	a := &asking{degraded: []string{}, timings: map[string]float64{}}
	a.Query, a.Only = e.withQueryDefaults(q), only
	var result retrieval.Result
	err = e.withSources(ctx, a, func() (err error) {
		result, err = retrieval.IndexPart.Of(a.mind).Recall(ctx, a.Request)
		a.addMergedSources(result.Evidence)
		return err
	})
	if err != nil {
		return memory.Answer{}, err
	}
	answer := memory.Answer{
		Prompt:   result.Prompt,
		Evidence: append([]memory.Evidence{}, result.Evidence...),
		Degraded: append(a.degraded, result.Degraded...),
		TraceID:  ids.New("t"),
		Redacted: reported(redacted),
	}
	for _, item := range answer.Evidence {
		e.warrants.add(a.user.ID, item.Warrant)
	}
	e.noteRecalls(a, answer.Evidence)
	a.timed("total", start)
	e.recordTrace(a, result.Trace, answer)
	return answer, nil
}

func (e *Engine) withQueryDefaults(q memory.Query) memory.Query {
	q.K = cmp.Or(q.K, 10)
	q.Effort = cmp.Or(q.Effort, memory.EffortFast)
	if q.MaxChars == 0 {
		q.MaxChars = 2000
		if q.MaxTokens > 0 {
			q.MaxChars = maxBlockChars
		}
	}
	if q.Now.IsZero() {
		q.Now = e.now()
	}
	return q
}

// withSources fills in a's request, and runs fn while the user's mind is held. It
// does not run fn for a user who has no memories, or whose memory is off.
func (e *Engine) withSources(ctx context.Context, a *asking, fn func() error) (err error) {
	start := time.Now()
	if off, err := e.isOff(ctx, a.Query.User); off || err != nil {
		a.degraded = append(a.degraded, degradedOff)
		return err
	}
	var behind bool
	if a.user, behind, err = e.catchUpTail(ctx, a.Query.User); err != nil || a.user.ID == 0 {
		return err
	}
	if behind {
		a.degraded = append(a.degraded, "backlog")
	}
	a.timed("backlog", start)

	sources := slices.DeleteFunc(a.narrowed(e.sources()), func(s source) bool { return !a.uses(s.signal) })
	parts := append(e.routeQuery(ctx, a), retrieval.IndexPart)
	for _, s := range sources {
		parts = append(parts, s.parts...)
	}
	if err := e.holdAndEmbed(ctx, a, parts); err != nil {
		return err
	}
	defer a.mind.Release()
	for _, s := range sources {
		start := time.Now()
		if err := s.gather(ctx, a); err != nil {
			e.degrade(ctx, a, s.name, err)
		}
		a.timed(s.name, start)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return fn()
}

// holdAndEmbed loads the user's mind, and the model meanwhile, then embeds the
// query. On success the caller must release a.mind.
func (e *Engine) holdAndEmbed(ctx context.Context, a *asking, parts []mind.AnyPart) (err error) {
	start := time.Now()
	embeds := e.embedder != nil && a.uses(memory.SignalVectors)
	var loading sync.WaitGroup
	if embeds {
		if tried, _ := e.embedder.State(); !tried {
			loading.Go(func() { _ = e.embedder.Load(ctx) }) // embedding the query reports a failure
		}
	}
	a.mind, err = e.minds.Hold(ctx, a.user, parts...)
	loading.Wait()
	a.timed("load", start)
	if err != nil || !embeds {
		return err
	}
	start = time.Now()
	if a.vector, err = e.embedder.Query(ctx, retrieval.IndexPart.Of(a.mind).EmbeddingText(a.Query.Text)); err != nil {
		a.vector = nil
		e.degrade(ctx, a, "vectors", err)
	}
	a.timed("embed", start)
	return nil
}

func (e *Engine) degrade(ctx context.Context, a *asking, source string, err error) {
	a.degraded = append(a.degraded, source)
	e.warn(ctx, "use "+source+" for a query, which went on without", err)
}

func (e *Engine) gatherSimilar(ctx context.Context, a *asking) error {
	if a.vector == nil {
		return nil
	}
	matches, err := e.nearest(ctx, a)
	if len(matches) > 0 {
		a.Similar = matches
	}
	return err
}

func gatherSummaries(_ context.Context, a *asking) error {
	a.Standing = retrieval.IndexPart.Of(a.mind).WithSummaries(a.Standing)
	return nil
}

func (e *Engine) gatherArchive(_ context.Context, a *asking) error {
	read := func(ctx context.Context, fn func(*sqldb.Tx) error) error {
		err := e.db.Read(ctx, fn)
		e.warn(ctx, "open the archive for a query, which went on without", err)
		return err
	}
	a.Open = func(ctx context.Context, keys []memory.Key) (texts map[memory.Key]string, err error) {
		err = read(ctx, func(tx *sqldb.Tx) (err error) {
			texts, err = episodic.Open(tx, a.user.ID, keys)
			return err
		})
		return texts, err
	}
	a.Faded = func(ctx context.Context, keys []memory.Key) (matches []memory.Match, err error) {
		err = read(ctx, func(tx *sqldb.Tx) error {
			return episodic.EachFaint(tx, a.user.ID, keys, func(key memory.Key, faint []byte) error {
				found, err := semantic.FaintMatches(key, faint, a.vector)
				matches = append(matches, found...)
				return err
			})
		})
		return matches, err
	}
	return nil
}

func gatherStrength(_ context.Context, a *asking) error {
	facts := semantic.LedgerPart.Of(a.mind).Views()
	a.Strength = func(key memory.Key) float64 {
		doc, _ := retrieval.IndexPart.Of(a.mind).Doc(key)
		if doc.Layer == memory.LayerSemantic {
			return 0.5 // it has no history of its own
		}
		return consolidation.UsagePart.Of(a.mind).Worth(facts, doc.Episode).Standing(a.Query.Now)
	}
	return nil
}

// mergedSources is how many of its duplicates an item of evidence names.
const mergedSources = 4

// addMergedSources names, beside each message of the evidence, the first that were merged into it.
func (a *asking) addMergedSources(evidence []memory.Evidence) {
	if !a.uses(memory.SignalImportance) {
		return
	}
	for i := range evidence {
		item := &evidence[i]
		for _, key := range consolidation.UsagePart.Of(a.mind).Repeats(item.Key, mergedSources) {
			doc, found := retrieval.IndexPart.Of(a.mind).Doc(key)
			if found && a.Query.Filter().Admits(doc.Project, doc.Tags, doc.Time) && (a.Only == nil || a.Only[key]) &&
				len(item.Sources) <= mergedSources && !slices.Contains(item.Sources, doc.ID) {
				item.Sources = append(item.Sources, doc.ID)
			}
		}
	}
}
