package retrieval

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/feed"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/procedural"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

// A source fills in its share of a request. If it fails the query goes on
// without it, and names it as degraded. It asks a model or a server only through [aside].
type source struct {
	// name is that of its timing, and of its failure unless degraded is set.
	name, degraded string
	// signal, if set, lets a query leave the source out.
	signal memory.Signal
	// parts are what add needs of the user's mind.
	parts []mind.AnyPart
	add   func(*query, context.Context) error
}

// allSources run in this order: summaries and working memory build on the facts,
// the reading of the query on working memory, and the graph on the vectors.
var allSources = []source{
	{name: "facts", signal: memory.SignalFacts, parts: []mind.AnyPart{semantic.LedgerPart}, add: (*query).addFacts},
	{name: "hidden", parts: []mind.AnyPart{semantic.LedgerPart}, add: (*query).addHidden},
	{name: "summaries", add: (*query).addSummaries},
	{name: "working", add: (*query).addSession},
	{name: "embed", degraded: "vectors", add: (*query).understand},
	{name: "projects", add: (*query).addNamedProject},
	{name: "vectors", signal: memory.SignalVectors, add: (*query).addSimilar},
	{name: "attributes", signal: memory.SignalFacts, add: (*query).addStating},
	{name: "profile", signal: memory.SignalFacts, add: (*query).addProfile},
	{name: "procedures", parts: []mind.AnyPart{procedural.BookPart}, add: (*query).addProcedures},
	{name: "work", parts: []mind.AnyPart{procedural.BookPart, semantic.LedgerPart}, add: (*query).addWork},
	{name: "importance", signal: memory.SignalImportance, parts: []mind.AnyPart{consolidation.UsagePart, semantic.LedgerPart}, add: (*query).addStrength},
	{name: "archive", signal: memory.SignalArchive, add: (*query).addArchive},
	{name: "reranker", add: (*query).addReranker},
	{name: "graph", signal: memory.SignalGraph, parts: []mind.AnyPart{graphmem.AssociationsPart, semantic.LedgerPart}, add: (*query).addLinks},
}

func (q *query) addSimilar(ctx context.Context) (err error) {
	switch {
	case q.vector == nil:
		return nil
	case q.Only != nil: // no index on a server takes a list of keys
		q.Similar = semantic.ScanPart.Of(q.mind).SearchAmong(q.Only, q.vector, q.Query.Filter(), SimilarPassages)
	default:
		q.Similar, err = q.Servers.Nearest(ctx, q.vectorRoute, q.mind, feed.Likeness{
			Vector: q.vector, Filter: q.Query.Filter(), Limit: SimilarPassages,
			Held: func(key memory.Key) (memory.Episode, bool) {
				doc, held := q.index.Doc(key)
				return doc.Episode, held
			},
			Await: func(search func() ([]memory.Match, error)) ([]memory.Match, error) {
				served, err := aside(q, call{"vectors", string(vec.Bytes(q.vector))}, search)
				return slices.Clone(served), err
			},
		})
	}
	q.rescale(q.Similar)
	q.compare = func(ctx context.Context, passages []string) ([]float32, error) {
		vectors, err := q.describe(ctx, passages)
		q.Tasks.Warn(ctx, "embed long replies for a query, which went on without", err)
		return each.Map(vectors, func(v []int8) float32 { return q.cosines.Apply(vec.Cosine(q.vector, v)) }), err
	}
	return err
}

func (q *query) rescale(matches []memory.Match) {
	for i := range matches {
		matches[i].Score = q.cosines.Apply(matches[i].Score)
	}
}

func (q *query) facts() *semantic.View {
	if q.view == nil {
		q.view = semantic.LedgerPart.Of(q.mind).View(q.Query.Project, q.Query.AsOf, q.AllowedRules).Across(q.Query.AllProjects).At(q.Query.Now, q.Query.Session).UpTo(q.newest)
	}
	return q.view
}

// statingCandidates is how many messages are put forward by the attributes of their facts alone.
const statingCandidates = 64

func (q *query) addStating(context.Context) error {
	if q.stating = q.facts().Stating(slices.Collect(maps.Keys(q.understood.Attributes)), statingCandidates); q.understood.Kind == reader.Agenda {
		q.routines = q.facts().Stating([]memory.Attribute{"routine", "hobby", "work", "birthday"}, statingCandidates)
	}
	return nil
}

func (q *query) addFacts(context.Context) error {
	view := q.facts()
	q.Rules = each.Map(view.Rules(), func(r semantic.Rule) Rule {
		return Rule{Key: r.Key, Text: r.Text, Safety: r.Vital, Gloss: r.Gloss, Everywhere: r.Everywhere, Inferred: r.Inferred}
	})
	view.Implied(q.Query.Text, func(key memory.Key, share float64) { q.Linked = append(q.Linked, Link{Key: key, Score: share}) })
	q.Standing, q.Doubted = asStatements(view.Standing), asStatements(view.Doubted)
	return nil
}

func asStatements(of func(memory.Key) []semantic.Statement) func(memory.Key) []Statement {
	return func(key memory.Key) []Statement {
		return each.Map(of(key), func(s semantic.Statement) Statement { return Statement(s) })
	}
}

// addHidden stands apart from the facts, since no option may bring back what was to be forgotten.
func (q *query) addHidden(context.Context) error {
	q.Withhold = semantic.LedgerPart.Of(q.mind).View(q.Query.Project, time.Time{}, nil).Across(q.Query.AllProjects).Withhold()
	return nil
}

const (
	// describeWait is how long a query waits for the embeddings of procedures, or of long replies.
	describeWait = 2 * time.Second
	// procedureSources is how many of a procedure's sources stand in the evidence.
	procedureSources = 3
)

func (q *query) describe(ctx context.Context, texts []string) ([][]int8, error) {
	return asideEach(q, "the embedder", texts, func(texts []string) ([][]int8, error) {
		ctx, cancel := context.WithTimeout(ctx, describeWait)
		defer cancel()
		return q.Embedder.Documents(ctx, texts)
	})
}

func (q *query) addProcedures(ctx context.Context) error {
	if slices.Contains([]reader.Kind{reader.Chatter, reader.Profile, reader.Recap, reader.Agenda}, q.understood.Kind) && !q.Query.Fill || q.briefing != nil {
		return nil
	}
	matches, err := procedural.BookPart.Of(q.mind).Match(procedural.Search{Query: q.Query, Vector: q.vector, Embed: func(texts []string) ([][]int8, error) {
		return q.describe(ctx, texts)
	}})
	for _, m := range matches {
		p := Procedure{ID: m.ID, Name: m.Name, Time: m.Time, Score: m.Fit, Sources: m.Sources[:min(len(m.Sources), procedureSources)]}
		p.Steps = each.Map(m.Steps, func(step memory.Step) Step { return Step{Name: step.Name, Optional: step.Optional} })
		if q.Withhold == nil || q.Withhold(0, m.Time, p.sentence()) == p.sentence() {
			q.Procedures = append(q.Procedures, p)
		}
	}
	return err
}

// addSummaries keeps a summary from presenting as current what has been replaced since it was written.
func (q *query) addSummaries(context.Context) error {
	if q.Standing != nil {
		q.Standing = q.withSummaries(q.Standing)
	}
	return nil
}

func (q *query) withSummaries(ofMessage func(memory.Key) []Statement) func(memory.Key) []Statement {
	return func(key memory.Key) []Statement {
		if p, found := q.index.table.Find(key); found && p.Row().thread == noThread {
			e := entryAt(p)
			return outdatedIn(semantic.Summary{Text: e.Text, Quotes: e.quotes, Inferred: e.inferred}, ofMessage)
		}
		return ofMessage(key)
	}
}

// outdatedIn returns the replaced statements that a summary quotes. If a model
// wrote it from one, all of it is taken for outdated.
func outdatedIn(s semantic.Summary, standing func(memory.Key) []Statement) (outdated []Statement) {
	for _, q := range s.Quotes {
		for _, statement := range standing(q.Source) {
			if statement.Until.IsZero() || !statement.In(q.Text) {
				continue
			}
			if s.Inferred {
				statement.Text = s.Text
			}
			outdated = append(outdated, statement)
		}
	}
	return outdated
}

func (q *query) addStrength(context.Context) error {
	usage, facts := consolidation.UsagePart.Of(q.mind), semantic.LedgerPart.Of(q.mind).Views().At(q.Query.Now).Sharing(q.facts())
	q.strength = func(doc *Doc) float64 {
		if doc.isSummary() {
			return 0.5 // it has no history of its own
		}
		return usage.Worth(facts, doc.Episode).Standing(q.Query.Now)
	}
	return nil
}

// mergedSources is how many of its duplicates an item of evidence names.
const mergedSources = 4

// addMergedSources names, beside each message of the evidence, the first that were merged into it.
func (q *query) addMergedSources(evidence []memory.Evidence) {
	if !q.uses(memory.SignalImportance) {
		return
	}
	for i := range evidence {
		item := &evidence[i]
		for _, key := range consolidation.UsagePart.Of(q.mind).Repeats(item.Key, mergedSources) {
			doc, found := q.index.Doc(key)
			if found && q.Query.Filter().Admits(doc.Project, doc.Tags, doc.Time) && (q.Only == nil || q.Only[key]) &&
				len(item.Sources) <= mergedSources && !slices.Contains(item.Sources, doc.ID) {
				item.Sources = append(item.Sources, doc.ID)
			}
		}
	}
}

func (q *query) addArchive(context.Context) error {
	const task = "open the archive for a query, which went on without"
	q.Open = func(ctx context.Context, keys []memory.Key) (map[memory.Key]string, error) {
		texts, err := sqldb.Read(ctx, q.DB, func(tx *sqldb.Tx) (map[memory.Key]string, error) { return episodic.Open(tx, q.user.ID, keys) })
		q.Tasks.Warn(ctx, task, err)
		return texts, err
	}
	q.Faded = func(ctx context.Context, keys []memory.Key) (matches []memory.Match, err error) {
		err = q.DB.Read(ctx, func(tx *sqldb.Tx) error {
			return episodic.EachCoarseVectors(tx, q.user.ID, keys, func(key memory.Key, coarse []byte) error {
				found, err := semantic.FaintMatches(key, coarse, q.vector)
				matches = append(matches, found...)
				return err
			})
		})
		q.Tasks.Warn(ctx, task, err)
		q.rescale(matches)
		return matches, err
	}
	return nil
}

func (q *query) addSession(ctx context.Context) error {
	if q.Query.Session == "" {
		return nil
	}
	state, err := aside(q, call{of: "working memory"}, func() (working.State, error) { return q.loadState(ctx, q.user, q.Query.Session) })
	if err != nil {
		return err
	}
	session, err := q.sessionOf(ctx, q.user, q.Query.Session, state, &q.Request)
	if err == nil {
		filter := q.Query.Filter()
		session.Turns = slices.DeleteFunc(session.Turns, func(t memory.Episode) bool { return !filter.Admits(t.Project, t.Tags, t.Time) })
		session.Turns = withoutRawTurns(session.Turns)
		q.Session = &session
	}
	return err
}

// addReranker lets a deep query use the cross-encoder. If that fails, the first ranking stands.
func (q *query) addReranker(context.Context) error {
	if q.Query.Effort != memory.EffortDeep {
		return nil
	}
	if err := q.RerankerHealth.Resting(); err != nil {
		return err
	}
	_, englishOnly := q.Reranker.(*embed.Reranker)
	englishOnly = englishOnly && q.Embedder != nil && q.Embedder.Model() == embed.MultilingualModel
	q.Rerank = func(ctx context.Context, asked string, passages []string) ([]float32, error) {
		if englishOnly && (text.LanguageOf(asked).Foreign() || text.LanguageOf(passages[0]).Foreign()) {
			return nil, errors.ErrUnsupported
		}
		scores, err := asideEach(q, "the reranker", passages, func(passages []string) (scores []float32, err error) {
			err = q.RerankerHealth.Observe(ctx, func() (err error) {
				scores, err = q.Reranker.Score(ctx, asked, passages)
				return err
			})
			return scores, err
		})
		q.Tasks.Warn(ctx, "rerank a deep query, which went on without", err)
		return scores, err
	}
	return nil
}

func (q *query) addLinks(ctx context.Context) error {
	var reached []graphmem.Reached
	failure, err := q.readGraph(ctx, func(ctx context.Context, graph graphmem.Reader) (err error) {
		reached, err = graphmem.Walk(ctx, graph, q.Query.Filter(), q.Query.Text)
		return err
	})
	for _, r := range append(reached, graphmem.AssociationsPart.Of(q.mind).Reach(q.Similar)...) {
		q.Linked = append(q.Linked, Link{Key: r.Key, Score: r.Score, Names: r.Names})
	}
	return errors.Join(failure, err)
}
