package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/store/servers/servertest"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
	"github.com/rem-rag/remrag/working"
)

// These tests measure no time: where one client waits for another, they never end.

func movedTo(town string) memory.Message {
	return memory.Message{User: "u", Text: "I have moved to " + town + "."}
}

func wantHome(t *testing.T, e *engine.Engine, town string) {
	t.Helper()
	homes := each.Where(factsOf(t, e, memory.FactQuery{}), func(f memory.Fact) bool { return f.Attribute == "home" && strings.Contains(f.Text, "moved") })
	if len(homes) != 1 || homes[0].Value != town {
		t.Errorf("the homes are %+v, want %s", homes, town)
	}
}

// A stall stops the first caller who comes to the place that it was set at.
type stall struct {
	place           atomic.Value
	reached, resume chan struct{}
}

func (s *stall) at(place string) {
	if s.place.CompareAndSwap(place, "") {
		close(s.reached)
		<-s.resume
	}
}

// during runs stalled until it comes to a place, then meanwhile, and then lets stalled end.
func (s *stall) during(t *testing.T, place string, stalled, meanwhile func()) {
	t.Helper()
	s.reached, s.resume = make(chan struct{}), make(chan struct{})
	s.place.Store(place)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stalled()
	}()
	defer func() {
		close(s.resume)
		<-ended
	}()
	select {
	case <-s.reached:
		meanwhile()
	case <-ended:
		t.Errorf("the call never came to the %s", place)
	}
}

// slowModels is every model of an engine, each with a place to stall at.
type slowModels struct {
	*stall
	memory.Embedder
	learned reader.Learned
	// weighed, if set, is the outcome of weighing.
	weighed error
}

func (m *slowModels) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	m.at("query's embedder")
	return m.Embedder.EmbedQuery(ctx, text)
}

func (m *slowModels) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	m.at("embedder")
	return m.Embedder.EmbedDocuments(ctx, texts)
}

func (m *slowModels) Load(context.Context) error {
	m.at("download")
	return nil
}

func (m *slowModels) Ask(_ context.Context, said string) (reader.Question, error) {
	m.at("asker")
	return reader.Question{Kind: reader.Recall, Need: 1, Reply: strings.Contains(said, "you say")}, nil
}

func (m *slowModels) Score(_ context.Context, _ string, passages []string) ([]float32, error) {
	m.at("reranker")
	return make([]float32, len(passages)), nil
}

func (m *slowModels) Read(ctx context.Context, turns []reader.Turn) ([]reader.Reading, error) {
	m.at("reader")
	return m.learned.Read(ctx, turns)
}

func (m *slowModels) Weigh(ctx context.Context, pairs []reader.Pair) ([]reader.Bearing, error) {
	if m.at("weigher"); m.weighed != nil {
		return nil, m.weighed
	}
	return m.learned.Weigh(ctx, pairs)
}

func openSlow(t *testing.T, cfg engine.Config, s *stall) (*engine.Engine, *slowModels) {
	embedtest.Local(t) // the reader needs its files
	m := &slowModels{stall: s, Embedder: cfg.Embedder, learned: reader.NewLearned(embed.LocalConfig{})}
	cfg.Embedder, cfg.Reranker = m, m
	e := enginetest.Open(t, cfg)
	e.ReadWith(m)
	e.AskWith(m)
	return e, m
}

type slowWorking struct {
	working.Store
	*stall
}

func (w slowWorking) Load(ctx context.Context, user int64, session string, now time.Time) ([]byte, error) {
	if session != "" {
		w.at("working memory's server")
	}
	return w.Store.Load(ctx, user, session, now)
}

type slowVectors struct {
	semantic.Server
	*stall
}

func (v slowVectors) Search(ctx context.Context, user int64, vector []int8, filter memory.Filter, limit int) ([]memory.Match, error) {
	v.at("vectors' server")
	return v.Server.Search(ctx, user, vector, filter, limit)
}

type slowGraph struct {
	graphmem.Server
	*stall
}

func (g slowGraph) Graph(user int64) graphmem.Graph { return slowEdges{g.Server.Graph(user), g.stall} }

type slowEdges struct {
	graphmem.Graph
	*stall
}

func (g slowEdges) Lookup(ctx context.Context, filter memory.Filter, words []string, limit int) ([][]memory.Entity, error) {
	g.at("graph's server")
	return g.Graph.Lookup(ctx, filter, words, limit)
}

// goOn writes, erases and asks, as user u and as another.
func goOn(t *testing.T, e *engine.Engine) {
	t.Helper()
	for _, user := range []string{"u", "v"} {
		enginetest.Remember(t, e, memory.Message{User: user, Text: "The kayak is in the boathouse."})
		if erased := must(e.Forget(t.Context(), memory.Erasure{User: user, IDs: []string{"shed"}}))(t); len(erased.Pending) > 0 {
			t.Errorf("erased = %+v", erased)
		}
		if got := enginetest.Ask(t, e, memory.Query{User: user, Text: "Where is the kayak?"}); !strings.Contains(got.Prompt, "boathouse") {
			t.Errorf("%s recalls:\n%s", user, got.Prompt)
		}
	}
	if h := e.Health(t.Context()); h.Status != "ok" {
		t.Errorf("health = %+v", h)
	}
}

func TestAQueryHoldsNothingWhileItWaits(t *testing.T) {
	var reply strings.Builder
	for i := range 60 {
		fmt.Fprintf(&reply, "Stroke %d keeps a kayak straight in a crosswind, if you mind the paddle's angle. ", i)
	}
	where := memory.Query{Text: "Where is the kayak?"}
	for name, c := range map[string]struct {
		place string
		query memory.Query
	}{
		"a download":     {"download", where},
		"the asker":      {"asker", where},
		"its vector":     {"query's embedder", where},
		"the reranker":   {"reranker", memory.Query{Text: where.Text, Effort: memory.EffortDeep}},
		"a long reply":   {"embedder", memory.Query{Text: "What did you say about the kayak?"}},
		"a procedure":    {"embedder", memory.Query{Text: "How do I launch the kayak?"}},
		"working memory": {"working memory's server", memory.Query{Text: where.Text, Session: "s"}},
		"the vectors":    {"vectors' server", where},
		"the graph":      {"graph's server", memory.Query{Text: "Where is Ilse's kayak?"}},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, s := enginetest.Config(t), &stall{}
			if strings.HasSuffix(c.place, "server") {
				cfg = onAllServers(t)
				cfg.Working, cfg.Vectors, cfg.Graph = slowWorking{cfg.Working, s}, slowVectors{cfg.Vectors, s}, slowGraph{cfg.Graph, s}
			}
			e, _ := openSlow(t, cfg, s)
			enginetest.Remember(t, e,
				memory.Message{User: "u", ID: "shed", Session: "old", Text: "The kayak is in the shed."},
				memory.Message{User: "u", Session: "old", Role: memory.RoleAssistant, Text: reply.String()})
			for i := 0; name == "a procedure" && i < 9; i++ {
				m := memory.Message{User: "u", Session: fmt.Sprint(i / 3), Role: memory.RoleTool, Text: "done", Action: []string{"carry", "launch", "paddle"}[i%3]}
				enginetest.Remember(t, e, m)
			}
			c.query.User, c.query.Fill = "u", true
			var got memory.Answer
			var err error
			s.during(t, c.place, func() { got, err = e.Query(t.Context(), c.query) }, func() { goOn(t, e) })
			if err != nil || len(got.Degraded) > 0 || strings.Contains(got.Prompt, "shed") || !strings.Contains(got.Prompt, "kayak") {
				t.Errorf("the query that waited gives %v, degraded %q:\n%s", err, got.Degraded, got.Prompt)
			}
		})
	}
}

func TestEncodingHoldsNothingWhileItWaits(t *testing.T) {
	for _, place := range []string{"embedder", "reader", "weigher"} {
		t.Run(place, func(t *testing.T) {
			s := &stall{}
			e, _ := openSlow(t, enginetest.Config(t), s)
			enginetest.Remember(t, e, movedTo("Tartu"))
			var receipt memory.Receipt
			var err error
			s.during(t, place, func() { receipt, err = e.Remember(t.Context(), movedTo("Ghent")) }, func() { goOn(t, e) })
			if err != nil || receipt.Pending > 0 {
				t.Errorf("the write that waited gives %+v, %v", receipt, err)
			}
			wantHome(t, e, "Ghent")
			wantHealthy(t, e)
		})
	}
}

func TestErasingOrCorrectingALinkedFactRunsNoModelInItsWrite(t *testing.T) {
	s := &stall{}
	e, _ := openSlow(t, enginetest.Config(t), s)
	ids := enginetest.Remember(t, e, each.Map([]string{"Tartu", "Ghent", "Porto", "Oslo"}, movedTo)...)
	var err error
	s.during(t, "weigher", func() {
		if _, err = e.Forget(t.Context(), memory.Erasure{User: "u", IDs: ids[1:2]}); err == nil {
			_, err = e.Correct(t.Context(), memory.Correction{Item: memory.Item{User: "u", ID: ids[2]}, Text: movedTo("Riga").Text})
		}
	}, func() { goOn(t, e) })
	if err != nil {
		t.Error(err)
	}
	wantHome(t, e, "Oslo")
}

func TestAnExportOrImportHoldsNothingWhileItWaitsForWorkingMemory(t *testing.T) {
	cfg, s := onServers(t, enginetest.Embedded(t), enginetest.Servers(t, servertest.Redis)), &stall{}
	cfg.Working, cfg.Reader = slowWorking{cfg.Working, s}, "plain"
	e, ctx := enginetest.Open(t, cfg), t.Context()
	enginetest.Remember(t, e, memory.Message{User: "w", Session: "s", Text: "The oars are in the loft."})
	enginetest.Remember(t, e, memory.Message{User: "u", ID: "shed", Text: "The kayak is in the shed."})
	var export strings.Builder
	var exported, imported error
	s.during(t, "working memory's server", func() { exported = e.Export(ctx, &export, memory.Owner{User: "w"}) }, func() { goOn(t, e) })
	s.during(t, "working memory's server", func() {
		_, imported = e.Import(ctx, strings.NewReader(export.String()), memory.Import{User: "x"})
	}, func() { goOn(t, e) })
	if session := must(e.Session(ctx, memory.SessionRef{User: "x", Session: "s"}))(t); exported != nil || imported != nil || len(session.Turns) != 1 {
		t.Errorf("the export gives %v, the import %v, and the session is %+v", exported, imported, session)
	}
}

// A slowClient stalls before it takes any of an export.
type slowClient struct {
	strings.Builder
	*stall
}

func (c *slowClient) Write(p []byte) (int, error) {
	c.at("client")
	return c.Builder.Write(p)
}

func TestStalledExportsHoldNothing(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.Reader = "plain"
	e := enginetest.Open(t, cfg)
	enginetest.Remember(t, e, memory.Message{User: "u", ID: "shed", Text: "The kayak is in the Thornmere shed.", Metadata: map[string]any{"pad": strings.Repeat(".", 60_000)}})
	enginetest.Remember(t, e, memory.Message{User: "u", Text: "So is the paddle.", Metadata: map[string]any{"pad": strings.Repeat(".", 60_000)}})
	whole := exportOf(t, e, "u")
	var export func(n int)
	export = func(n int) {
		if n == 0 {
			if goOn(t, e); storeHolds(t, cfg, "Thornmere") {
				t.Error("the store still holds what was erased")
			}
			return
		}
		client := &slowClient{stall: &stall{}}
		var err error
		client.during(t, "client", func() { err = e.Export(t.Context(), client, memory.Owner{User: "u"}) }, func() { export(n - 1) })
		if err != nil || client.String() != whole {
			t.Errorf("an export that waited has %d of %d bytes, %v", client.Len(), len(whole), err)
		}
	}
	export(40) // more than there are connections
}

func TestAnErasureBesideAReaderShowsAsPendingUntilItIsFinished(t *testing.T) {
	for name, finish := range map[string]func(*testing.T, *engine.Engine, engine.Config){
		"by a rerun": func(t *testing.T, e *engine.Engine, _ engine.Config) {
			if again := must(e.Forget(t.Context(), memory.Erasure{User: "u", All: true}))(t); again.Erased != 0 || len(again.Pending) > 0 {
				t.Errorf("again = %+v", again)
			}
		},
		"by the next process": func(t *testing.T, _ *engine.Engine, cfg engine.Config) { enginetest.Open(t, cfg) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg, ctx, s := enginetest.Embedded(t), t.Context(), &stall{}
			cfg.Reader = "plain"
			e, reader := enginetest.Open(t, cfg), recordOf(t, cfg)
			enginetest.Remember(t, e, memory.Message{User: "u", Text: "I board at Thornmere Lodge."})
			s.during(t, "reader", func() {
				_ = reader.Read(ctx, func(tx *sqldb.Tx) error {
					defer s.at("reader")
					return tx.Exec(`SELECT COUNT(*) FROM messages`)
				})
			}, func() {
				if erased := must(e.Forget(ctx, memory.Erasure{User: "u", All: true}))(t); erased.Erased != 1 || !slices.Equal(erased.Pending, []string{"record"}) {
					t.Errorf("erased = %+v", erased)
				}
				enginetest.Remember(t, e, memory.Message{User: "v", Text: "Hello there."})
				if h, checkup := e.Health(ctx), must(e.Check(ctx))(t); h.Backlogs["erasures"] != 1 || checkup.OK {
					t.Errorf("health = %+v, check = %+v", h, checkup)
				}
			})
			finish(t, e, cfg)
			if h := e.Health(ctx); h.Backlogs["erasures"] != 0 || folderHolds(t, cfg.Dir, "Thornmere") {
				t.Errorf("the erasure is not finished; health = %+v", h)
			}
		})
	}
}
