package retrieval

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/store/feed"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/projects"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// A Retriever answers the queries of one store. Only package engine can set one
// up, and it hands over requests that are allowed, valid and redacted.
type Retriever struct {
	DB      *sqldb.DB
	Minds   *mind.Cache
	Servers *feed.Servers
	Backlog Backlog
	// Embedder is nil when recall is by keyword alone.
	Embedder *embed.Guarded
	// Asker reads queries, unless AskerHealth rests it. With none, they are read plainly.
	Asker       Asker
	AskerHealth *embed.Health
	// Reranker serves deep queries, unless RerankerHealth rests it.
	Reranker       memory.Reranker
	RerankerHealth *embed.Health
	// AllowedRules, unless nil, lists the only kinds of rule that users may set.
	AllowedRules []memory.RuleKind
	// MaxTraces is how many are kept for each user. A negative number keeps none.
	MaxTraces int
	Tasks     *background.Tasks
	Clock     func() time.Time

	log queryLog
}

// A Backlog holds the messages that are not yet in every index.
type Backlog interface {
	// CatchUp encodes a user's latest. It returns the user as they are afterwards, and whether any still waits.
	CatchUp(ctx context.Context, tenant, name string) (user journal.User, behind bool, err error)
}

// A Caller is who asks.
type Caller struct {
	Tenant string
	// ReadOnly keeps a query from strengthening what it recalls.
	ReadOnly bool
	// Trial, unless zero, ranks with other weights than those built in.
	Trial rank.Trial
}

// A query is a [Request] while it is being filled in.
type query struct {
	*Retriever
	Request
	caller Caller
	// newest, unless 0, is the last message that the first page of a search saw.
	newest memory.Key
	// searching is set if the text is something to look for, and no turn of a conversation.
	searching bool
	// inspect, unless nil, sees the evidence while the user's mind is still held.
	inspect func([]memory.Evidence)
	// briefing is set if nobody asked anything.
	briefing *memory.BriefingQuery

	user                    journal.User
	mind                    *mind.Mind
	index                   *Index
	view                    *semantic.View // see facts
	vector                  []int8         // the text's embedding, or nil
	cosines                 embed.Scale
	vectorRoute, graphRoute feed.Route
	waits

	degraded []string
	timings  map[string]float64
}

func (r *Retriever) newQuery(caller Caller, q memory.Query) *query {
	q.K, q.Also, q.AllProjects = cmp.Or(q.K, defaultK), "", false
	q.Effort = cmp.Or(q.Effort, memory.EffortFast)
	if q.MaxChars == 0 {
		q.MaxChars = 2000
		if q.MaxTokens > 0 {
			q.MaxChars = valid.MaxBlockChars
		}
	}
	if q.Now.IsZero() {
		q.Now = r.Clock()
	}
	if caller.Trial.Model == nil && r.Embedder != nil && r.Embedder.Model() == embed.MultilingualModel {
		caller.Trial.Model = rank.Multilingual()
	}
	return &query{Retriever: r, Request: Request{Query: q, trial: caller.Trial}, caller: caller, degraded: []string{}, timings: map[string]float64{}}
}

// Answer returns the block for a query, and the evidence behind it.
func (r *Retriever) Answer(ctx context.Context, caller Caller, q memory.Query) (memory.Answer, error) {
	return r.newQuery(caller, q).answer(ctx)
}

func (q *query) answer(ctx context.Context) (memory.Answer, error) {
	start := time.Now()
	var result Result
	err := q.gather(ctx, func(ctx context.Context) (err error) {
		result, err = q.index.Recall(ctx, q.Request)
		if q.addMergedSources(result.Evidence); q.inspect != nil {
			q.inspect(result.Evidence)
		}
		if q.work != nil && q.work.log.err != nil {
			q.degrade(ctx, "work", q.work.log.err)
		}
		return err
	})
	if err != nil {
		return memory.Answer{}, err
	}
	answer := memory.Answer{
		Prompt:   result.Prompt,
		Evidence: append([]memory.Evidence{}, result.Evidence...),
		Degraded: append(q.degraded, result.Degraded...),
		TraceID:  ids.New("t"),
	}
	q.timed("total", start)
	trace := result.Trace
	maps.Copy(q.timings, trace.Timings)
	trace.ID, trace.Time, trace.Degraded, trace.Timings = answer.TraceID, q.Clock(), answer.Degraded, q.timings
	q.note(trace, answer.Evidence)
	return answer, nil
}

// gather fills in the request from every source, and runs use while the user's mind is
// held, perhaps more than once. It does not run use for a user who has no memories, or whose memory is off.
func (q *query) gather(ctx context.Context, use func(context.Context) error) error {
	if found, err := q.findUser(ctx); !found || err != nil {
		return err
	}
	wanted := each.Where(allSources, func(s source) bool { return q.uses(s.signal) })
	parts, start := q.route(ctx, wanted), time.Now()
	loading := q.loadModels(ctx)
	defer loading.Wait()
	request, degraded := q.Request, slices.Clip(q.degraded)
	return q.withMind(ctx, parts, func(ctx context.Context) error {
		if q.pass == 1 {
			q.mind.Aside(loading.Wait)
			q.timed("load", start)
		}
		q.Request, q.degraded, q.index, q.view, q.vector = request, degraded, IndexPart.Of(q.mind), nil, nil
		for _, s := range wanted {
			start := time.Now()
			if err := s.add(q, ctx); err != nil {
				q.degrade(ctx, cmp.Or(s.degraded, s.name), err)
			}
			if q.timed(s.name, start); ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return use(ctx)
	})
}

// findUser has the user's latest messages encoded, and reports whether anything can be recalled.
func (q *query) findUser(ctx context.Context) (found bool, err error) {
	defer q.timed("backlog", time.Now())
	why := "memory_off"
	off, err := sqldb.Read(ctx, q.DB, func(tx *sqldb.Tx) (bool, error) {
		if off, err := journal.SwitchedOff(tx, q.caller.Tenant, q.Query.User); off || err != nil {
			return off, err
		}
		why = "project_excluded"
		return projects.Excluded(tx, journal.Owners{Tenant: q.caller.Tenant, Name: q.Query.User}, q.Query.Project)
	})
	if off || err != nil {
		q.degraded = append(q.degraded, why)
		return false, err
	}
	var behind bool
	if q.user, behind, err = q.Backlog.CatchUp(ctx, q.caller.Tenant, q.Query.User); behind {
		q.degraded = append(q.degraded, "backlog")
	}
	return q.user.ID != 0, err
}

// route returns the indexes that the sources need and no server has.
func (q *query) route(ctx context.Context, wanted []source) []mind.AnyPart {
	if q.embeds() {
		q.vectorRoute = q.Servers.RouteVectors(ctx, q.user)
	}
	if q.uses(memory.SignalGraph) {
		q.graphRoute = q.Servers.RouteGraph(ctx, q.user)
	}
	parts := append(slices.Concat(q.vectorRoute.Parts, q.graphRoute.Parts), IndexPart)
	if q.embeds() && q.Only != nil {
		parts = append(parts, semantic.ScanPart)
	}
	for _, s := range wanted {
		parts = append(parts, s.parts...)
	}
	return parts
}

// loadModels starts to load those that have not been tried. Reading and embedding the query report any failure.
func (q *query) loadModels(ctx context.Context) *sync.WaitGroup {
	loading := new(sync.WaitGroup)
	if tried, _ := q.AskerHealth.State(); q.Asker != nil && !tried && q.briefing == nil {
		loading.Go(func() { _ = q.AskerHealth.Observe(ctx, func() error { return q.Asker.Load(ctx) }) })
	}
	if q.embeds() && !q.asksLocally() {
		if tried, _ := q.Embedder.State(); !tried {
			loading.Go(func() { _ = q.Embedder.Load(ctx) })
		}
	}
	return loading
}

func (q *query) uses(signal memory.Signal) bool { return !slices.Contains(q.Query.Without, signal) }

func (q *query) embeds() bool { return q.Embedder != nil && q.uses(memory.SignalVectors) }

// timed adds to how long a stage took, in milliseconds.
func (q *query) timed(stage string, start time.Time) {
	q.timings[stage] += float64(time.Since(start).Microseconds()) / 1000
}

func (q *query) degrade(ctx context.Context, source string, err error) {
	q.degraded = each.AppendNew(q.degraded, source)
	q.Tasks.Warn(ctx, "use "+source+" for a query, which went on without", err)
}
