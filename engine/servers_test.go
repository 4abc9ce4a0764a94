package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/store/servers/servertest"
	"github.com/rem-rag/remrag/internal/surface/backends"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// onServers returns cfg with its own clients of these servers, as another process would have.
func onServers(t *testing.T, cfg engine.Config, urls backends.URLs) engine.Config {
	enginetest.Attach(t, urls, &cfg)
	return cfg
}

func onAllServers(t *testing.T) engine.Config {
	return onServers(t, enginetest.Embedded(t), enginetest.Servers(t, servertest.All...))
}

// heldByServers returns how many points Qdrant holds, and the relations in Neo4j as text.
func heldByServers(t *testing.T, cfg engine.Config) (points int, relations string) {
	t.Helper()
	err := errors.Join(
		cfg.Vectors.Each(t.Context(), func(int64, memory.Key, memory.Span) { points++ }),
		cfg.Graph.Each(t.Context(), func(_ int64, _ memory.Key, r memory.Relation) { relations += fmt.Sprintln(r) }))
	if err != nil {
		t.Fatal(err)
	}
	return points, relations
}

func rememberFamily(t *testing.T, e *engine.Engine) {
	enginetest.Remember(t, e,
		memory.Message{User: "u", ID: "sister", Session: "s", Text: "My sister Ilse married Tomas."},
		memory.Message{User: "u", ID: "violins", Text: "Tomas repairs violins."},
		memory.Message{User: "u", ID: "boats", Text: "Anders sells boats."})
}

// askFamily asks what only the graph can answer, and returns the sources that fell short.
func askFamily(t *testing.T, e *engine.Engine) []string {
	t.Helper()
	answer := enginetest.Ask(t, e, memory.Query{User: "u", Session: "s", Text: "what does my sister's husband do?"})
	if !cites(answer, "violins") {
		t.Errorf("the second hop is missing from:\n%s", answer.Prompt)
	}
	return answer.Degraded
}

// countingVectors and countingGraph count the readings that reach a server.
type countingVectors struct {
	semantic.Server
	searches *int
}

func (c countingVectors) Search(ctx context.Context, user int64, query []int8, filter memory.Filter, limit int) ([]memory.Match, error) {
	*c.searches++
	return c.Server.Search(ctx, user, query, filter, limit)
}

type countingGraph struct {
	graphmem.Server
	walks *int
}

func (c countingGraph) Graph(user int64) graphmem.Graph {
	*c.walks++
	return c.Server.Graph(user)
}

func TestServersGiveTheAnswersOfTheEmbeddedStore(t *testing.T) {
	cfg := onAllServers(t)
	var searches, walks int
	cfg.Vectors, cfg.Graph = countingVectors{cfg.Vectors, &searches}, countingGraph{cfg.Graph, &walks}
	served, embedded := enginetest.Open(t, cfg), enginetest.Open(t, enginetest.Embedded(t))
	// Fewer passages than a search returns, so that no tie at its end can decide.
	set := must(bench.Generate(bench.Plan{Messages: 150, Seed: 1}))(t)
	enginetest.Remember(t, served, set.Messages...)
	enginetest.Remember(t, embedded, set.Messages...)
	for _, q := range set.Questions {
		want, got := enginetest.Ask(t, embedded, q.Query()), enginetest.Ask(t, served, q.Query())
		if diff := cmp.Diff(want.Prompt, got.Prompt); diff != "" || len(got.Degraded) > 0 {
			t.Errorf("%q, degraded %q (-embedded +servers):\n%s", q.Text, got.Degraded, diff)
		}
	}
	if n := len(set.Questions); n == 0 || searches != n || walks != n {
		t.Errorf("%d queries made %d searches in Qdrant and %d walks in Neo4j", n, searches, walks)
	}
	wantHealthy(t, served)
}

func TestEachServerWorksAlone(t *testing.T) {
	for _, name := range servertest.All {
		t.Run(name, func(t *testing.T) {
			e := enginetest.Open(t, onServers(t, enginetest.Embedded(t), enginetest.Servers(t, name)))
			rememberFamily(t, e)
			session := must(e.Session(t.Context(), memory.SessionRef{User: "u", Session: "s"}))(t)
			if degraded := askFamily(t, e); len(degraded) > 0 || len(session.Turns) != 1 || statsOf(t, e).Pending != 0 {
				t.Errorf("degraded %q, session %+v, stats %+v", degraded, session, statsOf(t, e))
			}
			wantHealthy(t, e)
		})
	}
}

func TestSessionsFollowAStoreThatGetsRedis(t *testing.T) {
	cfg, ref := enginetest.Embedded(t), memory.SessionRef{User: "u", Session: "s"}
	withRedis := onServers(t, cfg, enginetest.Servers(t, servertest.Redis))
	before := enginetest.Open(t, cfg)
	rememberFamily(t, before)
	want := must(before.UpdateSession(t.Context(), memory.SessionChange{SessionRef: ref, Goal: new("plan the wedding"), Note: "June"}))(t)
	after := enginetest.Open(t, withRedis)
	awaitRecovery(t, after)
	if diff := cmp.Diff(want, must(after.Session(t.Context(), ref))(t)); diff != "" {
		t.Errorf("(-before +after):\n%s", diff)
	}
}

// frozenVectors and frozenGraph answer readings, and take no more changes.
type frozenVectors struct{ semantic.Server }

func (frozenVectors) Apply(context.Context, []semantic.Change) error { return errFrozen }

type frozenGraph struct{ graphmem.Server }

func (frozenGraph) Apply(context.Context, []graphmem.Change) error { return errFrozen }

var errFrozen = errors.New("frozen")

func TestAReplicaSeesAnothersWritesWhileTheIndexesLag(t *testing.T) {
	cfg, ctx := onAllServers(t), t.Context()
	first := enginetest.Open(t, cfg)
	enginetest.Remember(t, first,
		memory.Message{User: "u", ID: "kiln", Text: "The kiln fires at cone six."},
		memory.Message{User: "u", ID: "moved", Text: "The ferry leaves Ostend at noon."})
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	cfg.Vectors, cfg.Graph = frozenVectors{cfg.Vectors}, frozenGraph{cfg.Graph}
	writer, reader := enginetest.Open(t, cfg), enginetest.Open(t, cfg)
	similar := func(text string) (ids []string) {
		answer := enginetest.Ask(t, reader, memory.Query{User: "u", Text: text, Without: []memory.Signal{memory.SignalKeywords}})
		for _, item := range answer.Evidence {
			ids = append(ids, item.Sources...)
		}
		return ids
	}
	if ids := similar("the kiln fires at cone six"); !slices.Contains(ids, "kiln") {
		t.Fatalf("before any lag: %q", ids)
	}

	receipt := must(writer.Remember(ctx,
		memory.Message{User: "u", ID: "sister", Text: "My sister Ilse married Tomas."},
		memory.Message{User: "u", ID: "violins", Text: "Tomas repairs violins."}))(t)
	must(writer.Correct(ctx, memory.Correction{Item: memory.Item{User: "u", ID: "moved"}, Text: "Quinces ripen late in October here."}))(t)
	erased := must(writer.Forget(ctx, memory.Erasure{User: "u", IDs: []string{"kiln"}}))(t)
	if receipt.Pending != 2 || !slices.Equal(erased.Pending, []string{"vectors", "graph"}) || statsOf(t, reader).Pending != 4 {
		t.Errorf("receipt %+v, erased %+v, stats %+v", receipt, erased, statsOf(t, reader))
	}
	askFamily(t, reader)
	for text, want := range map[string]string{"tomas repairs violins": "violins", "quinces ripen late in october": "moved"} {
		if ids := similar(text); len(ids) == 0 || ids[0] != want {
			t.Errorf("%q is nearest to %q, want %s", text, ids, want)
		}
	}
	if ids := similar("the kiln fires at cone six; the ferry leaves ostend at noon"); slices.Contains(ids, "kiln") || slices.Contains(ids, "moved") {
		t.Errorf("the lagging index brought back %q", ids)
	}
	if slept := must(writer.Consolidate(ctx, memory.SleepRequest{User: "u"}))(t); !strings.Contains(fmt.Sprint(slept.Warnings), "not yet on every server") {
		t.Errorf("a sleep warns of %q", slept.Warnings)
	}
}

func TestReplicasShareTheBacklogAndTheOutbox(t *testing.T) {
	urls, ctx := enginetest.Servers(t, servertest.All...), t.Context()
	base := enginetest.Embedded(t)
	base.ShortLived = false
	var replicas []*engine.Engine
	for range 2 {
		replicas = append(replicas, enginetest.Open(t, onServers(t, base, urls)))
	}
	const writers, notes = 6, 10
	var writing sync.WaitGroup
	for w := range writers {
		writing.Go(func() {
			for n := range notes {
				// Each batch spans two users, in either order.
				batch := memory.Batch{Wait: n%3 == 0}
				for _, user := range []int{w % 3, (w + 1) % 3} {
					batch.Messages = append(batch.Messages, memory.Message{User: fmt.Sprint("u", user), Session: "s", Text: fmt.Sprintf("Ilse rents Locker %d%d.", w, n)})
				}
				receipt, err := replicas[w%2].Ingest(ctx, batch)
				if err != nil || batch.Wait && receipt.Pending > 0 {
					t.Errorf("Ingest = %+v, %v", receipt, err)
					return
				}
				// A message that the other replica is still encoding may rank below its look-alikes, so all are asked for.
				answer, err := replicas[1-w%2].Query(ctx, memory.Query{User: batch.Messages[0].User, Text: batch.Messages[0].Text, K: writers * notes, Fill: true})
				if err != nil || !cites(answer, receipt.IDs[0]) {
					t.Errorf("the other replica misses %q, without %v: %v", batch.Messages[0].Text, answer.Degraded, err)
				}
			}
		})
	}
	writing.Wait()
	// One replica leaves, with whatever it had in hand.
	if err := errors.Join(replicas[0].Close(), replicas[1].Flush(ctx)); err != nil {
		t.Fatal(err)
	}
	points, _ := heldByServers(t, onServers(t, base, urls))
	if stats := statsOf(t, replicas[1]); stats.Messages != 2*writers*notes || stats.Pending != 0 || points != stats.Messages {
		t.Errorf("stats %+v, and %d points", stats, points)
	}
	wantHealthy(t, replicas[1])
}

// behindProxies puts a proxy in front of each of these URLs.
func behindProxies(t *testing.T, urls ...*string) (each func(func(*servertest.Proxy))) {
	var proxies []*servertest.Proxy
	for _, url := range urls {
		proxy := servertest.NewProxy(t, *url)
		proxies, *url = append(proxies, proxy), proxy.URL
	}
	return func(command func(*servertest.Proxy)) {
		for _, proxy := range proxies {
			command(proxy)
		}
	}
}

// awaitRecovery returns once every server answers again and has caught up.
func awaitRecovery(t *testing.T, e *engine.Engine) {
	t.Helper()
	ticker, deadline := time.NewTicker(50*time.Millisecond), time.After(time.Minute)
	defer ticker.Stop()
	for {
		h := e.Health(t.Context())
		if h.Status == "ok" && h.Backlogs["vectors"]+h.Backlogs["graph"]+h.Backlogs["working"] == 0 {
			return
		}
		select {
		case <-ticker.C:
		case <-deadline:
			t.Fatalf("health is still %+v", h)
		}
	}
}

var outages = map[string]func(*servertest.Proxy){"cut": (*servertest.Proxy).Cut, "stalled": (*servertest.Proxy).Stall}

func TestScenarioEraseAndCarryOnWhileTheServersAreOut(t *testing.T) {
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			urls, ctx := enginetest.Servers(t, servertest.All...), t.Context()
			direct := onServers(t, enginetest.Embedded(t), urls)
			setup := enginetest.Open(t, direct)
			rememberFamily(t, setup)
			enginetest.Remember(t, setup,
				memory.Message{User: "u", ID: "secret", Session: "s", Text: "I see a counsellor at Wrenfield House."},
				memory.Message{User: "leaver", Session: "s", Text: "I rent a room at Wrenfield House. I live in Zeebrugge."},
				memory.Message{User: "stayer", Text: "I see a counsellor at Thornmere Hall."})
			var leaver int64
			err := direct.Graph.Each(ctx, func(user int64, _ memory.Key, r memory.Relation) {
				if strings.Contains(fmt.Sprint(r), "Zeebrugge") {
					leaver = user
				}
			})
			if err = errors.Join(err, setup.Close()); err != nil || leaver == 0 {
				t.Fatal(leaver, err)
			}

			proxies := behindProxies(t, &urls.Redis, &urls.Qdrant, &urls.Neo4j)
			cfg := onServers(t, direct, urls)
			cfg.ServerTimeout = time.Second
			e := enginetest.Open(t, cfg)
			awaitRecovery(t, e)
			proxies(outage)

			if degraded := askFamily(t, e); !cmp.Equal(degraded, []string{"working", "vectors", "graph"}) {
				t.Errorf("degraded = %q", degraded)
			}
			receipt := must(e.Remember(ctx, memory.Message{User: "u", Session: "s", Text: "Odalys keeps the spare key."}))(t)
			one := must(e.Forget(ctx, memory.Erasure{User: "u", IDs: []string{"secret"}}))(t)
			all := must(e.Forget(ctx, memory.Erasure{User: "leaver", All: true}))(t)
			if receipt.Added != 1 || receipt.Pending != 1 || len(one.Pending) != 2 || len(all.Pending) != 3 {
				t.Errorf("receipt %+v, erased %+v and %+v", receipt, one, all)
			}
			block := enginetest.Ask(t, e, memory.Query{User: "u", Session: "s", Text: "the counsellor at Wrenfield, and the spare key"}).Prompt
			if strings.Contains(block, "Wrenfield") || !strings.Contains(block, "Odalys") {
				t.Errorf("block:\n%s", block)
			}
			h := e.Health(ctx)
			if report := fmt.Sprint(h); h.Status != "degraded" || !h.Ready || h.Backlogs["graph"] != 3 || h.Backlogs["working"] != 2 ||
				h.Parts["vectors"] == "ok" || h.Parts["record"] != "ok" || strings.Contains(report, "remrag-test") {
				t.Errorf("health = %+v", h)
			}

			// Without working memory, a pass cannot know what a live task needs.
			if _, err := e.Consolidate(ctx, memory.SleepRequest{User: "u"}); !errors.Is(err, memory.ErrUnavailable) {
				t.Errorf("a sleep gives %v", err)
			}

			// Another process finishes what this one could not.
			if err := e.Close(); err != nil {
				t.Fatal(err)
			}
			e = enginetest.Open(t, cfg)
			proxies((*servertest.Proxy).Mend)
			awaitRecovery(t, e)
			points, relations := heldByServers(t, direct)
			sessions := must(direct.Working.Sessions(ctx, leaver, time.Now()))(t)
			if points != 5 || len(sessions) > 0 || strings.Contains(relations, "Wrenfield") || !strings.Contains(relations, "Thornmere") || !strings.Contains(relations, "Odalys") {
				t.Errorf("the servers hold %d points, the sessions %q, and:\n%s", points, sessions, relations)
			}
			e = enginetest.Open(t, direct)
			if turns := must(e.Session(ctx, memory.SessionRef{User: "u", Session: "s"}))(t).Turns; len(turns) != 2 || !strings.Contains(turns[1].Text, "Odalys") {
				t.Errorf("the session's turns are %+v", turns)
			}
			wantHealthy(t, e)
		})
	}
}

func TestWithoutPostgresNoWriteIsAcknowledged(t *testing.T) {
	urls, ctx := enginetest.Servers(t, servertest.Postgres), t.Context()
	proxies := behindProxies(t, &urls.Postgres)
	e := enginetest.Open(t, onServers(t, enginetest.Embedded(t), urls))
	rememberFamily(t, e)
	proxies((*servertest.Proxy).Cut)
	_, err := e.Remember(ctx, memory.Message{User: "u", Text: "This is not stored."})
	if h := e.Health(ctx); !errors.Is(err, memory.ErrUnavailable) || h.Ready || h.Status != "unavailable" || strings.Contains(fmt.Sprint(h, err), "remrag-test") {
		t.Errorf("Remember = %v, with health %+v", err, h)
	}
	proxies((*servertest.Proxy).Mend)
	if n := statsOf(t, e).Messages; n != 3 {
		t.Errorf("%d messages, want the 3 that were acknowledged", n)
	}
}

func TestWrongCredentialsAreNamedAndNotQuoted(t *testing.T) {
	urls := enginetest.Servers(t, servertest.All...)
	for _, url := range []*string{&urls.Postgres, &urls.Redis, &urls.Qdrant, &urls.Neo4j} {
		_, host, _ := strings.Cut(*url, "@")
		scheme, _, _ := strings.Cut(*url, "://")
		*url = scheme + "://nobody-known:hunter2@" + host
	}
	cfg := onServers(t, enginetest.Embedded(t), urls)
	_, err := engine.Open(t.Context(), cfg)
	cfg.Record = nil
	parts := enginetest.Open(t, cfg).Health(t.Context()).Parts
	for _, report := range []string{fmt.Sprint(err), parts["working"], parts["vectors"], parts["graph"]} {
		if !strings.Contains(report, "refused the credentials") || strings.Contains(report, "hunter2") || strings.Contains(report, "nobody-known") {
			t.Errorf("report: %s", report)
		}
	}
}

// interruptedVectors fails once it has taken some changes.
type interruptedVectors struct {
	semantic.Server
	mu            sync.Mutex
	allowed, keys int
}

func (v *interruptedVectors) Apply(ctx context.Context, changes []semantic.Change) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.allowed--; v.allowed < 0 {
		return memory.ErrUnavailable
	}
	for _, c := range changes {
		v.keys += len(c.Keys)
	}
	return v.Server.Apply(ctx, changes)
}

func TestCheckFindsDriftAndRebuildResumes(t *testing.T) {
	cfg, ctx := onAllServers(t), t.Context()
	e := enginetest.Open(t, cfg)
	rememberFamily(t, e)
	enginetest.Remember(t, e, numberedNotes(700)...)
	var user int64
	stray := []graphmem.Source{graphmem.Extract(memory.Episode{Key: 1, Message: memory.Message{Text: "I live in Ghent."}})}
	err := cfg.Vectors.Each(ctx, func(id int64, _ memory.Key, _ memory.Span) { user = id })
	err = errors.Join(err,
		cfg.Vectors.Apply(ctx, []semantic.Change{{User: user, Keys: []memory.Key{2}}}),
		cfg.Graph.Graph(user).Put(ctx, stray...), cfg.Graph.Graph(user+1).Put(ctx, stray...))
	problems := must(e.Check(ctx))(t).Problems
	if err = errors.Join(err, e.Close()); err != nil || len(problems) != 3 || !strings.Contains(problems[0], `user "u": the vectors`) {
		t.Fatalf("problems = %q, %v", problems, err)
	}

	vectors := cfg.Vectors
	for _, allowed := range []int{1, 100} {
		counted := &interruptedVectors{Server: vectors, allowed: allowed}
		cfg.Vectors = counted
		e = enginetest.Open(t, cfg)
		if _, err := e.Rebuild(ctx); (err != nil) != (allowed == 1) || counted.keys == 0 || counted.keys >= 700 {
			t.Fatalf("Rebuild = %v after %d keys, with %d steps allowed", err, counted.keys, allowed)
		}
		if allowed == 1 {
			e.Close()
		}
	}
	askFamily(t, e)
	wantHealthy(t, e)
}

func TestServersThatLostTheirDataFillAgain(t *testing.T) {
	cfg, ctx := onAllServers(t), t.Context()
	e := enginetest.Open(t, cfg)
	rememberFamily(t, e)
	points, relations := heldByServers(t, cfg)
	if err := errors.Join(e.Close(), cfg.Vectors.Destroy(ctx), cfg.Graph.Destroy(ctx)); err != nil {
		t.Fatal(err)
	}
	e = enginetest.Open(t, cfg)
	askFamily(t, e)
	if err := e.Flush(ctx); err != nil {
		t.Fatal(err)
	}
	if p, r := heldByServers(t, cfg); p != points || len(r) != len(relations) || points == 0 {
		t.Errorf("%d points and\n%s\nwant %d and\n%s", p, r, points, relations)
	}
}

// narrowEmbedder keeps the first half of each vector.
type narrowEmbedder struct{ memory.Embedder }

func (n narrowEmbedder) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	vectors, err := n.Embedder.EmbedDocuments(ctx, texts)
	for i, v := range vectors {
		vectors[i] = v[:len(v)/2]
	}
	return vectors, err
}

func TestReindexGivesQdrantTheNewWidth(t *testing.T) {
	cfg, ctx := onAllServers(t), t.Context()
	e := enginetest.Open(t, cfg)
	rememberFamily(t, e)
	wide := must(cfg.Vectors.Width(ctx))(t)
	cfg.Embedder = narrowEmbedder{embedtest.Hashed("narrow")}
	if err := errors.Join(e.Close(), engine.Reindex(ctx, cfg)); err != nil {
		t.Fatal(err)
	}
	if points, _ := heldByServers(t, cfg); points != 3 || must(cfg.Vectors.Width(ctx))(t) != wide/2 {
		t.Errorf("%d points of width %d", points, must(cfg.Vectors.Width(ctx))(t))
	}
}
