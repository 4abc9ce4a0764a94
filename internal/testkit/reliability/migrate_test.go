package reliability

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/store/servers/servertest"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// TestKillsDuringMigrate moves a store to the servers and back, and kills each move at a random point.
func TestKillsDuringMigrate(t *testing.T) {
	servertest.URL(t, servertest.Postgres)
	t.Log("seed", *seed)
	supply := must(bench.Generate(bench.Plan{Messages: 300, Seed: *seed}))(t).Messages
	v := newVictim(t, rand.New(rand.NewPCG(*seed, 0)), supply, map[string]time.Duration{})
	messages := v.take(300)
	for i := range messages {
		messages[i].User = fmt.Sprint("u", i%210) // more users than one transaction takes
	}
	source := v.open(v.cfg.Dir)
	enginetest.Remember(t, source, messages...)
	want := contentOf(t, source)

	// Moves in the two directions take different times.
	there, back := *v, *v
	back.usual = map[string]time.Duration{}
	for done := 0; done < *kills/5 && !t.Failed(); {
		t.Run("round", func(t *testing.T) {
			there.T, back.T = t, t
			urls := enginetest.Servers(t, servertest.All...)
			served, copied := v.cfg, v.cfg
			enginetest.Attach(t, urls, &served)
			served.Dir, copied.Dir = t.TempDir(), t.TempDir()
			args := []string{
				"migrate", "--postgres-url", urls.Postgres, "--redis-url", urls.Redis, "--qdrant-url", urls.Qdrant, "--neo4j-url", urls.Neo4j,
				"--namespace", urls.Namespace, "--server-timeout", "1m", "--to",
			}
			done += there.move(v.cfg.Dir, append(args, "servers"), served, want)
			done += back.move(copied.Dir, append(args, "embedded"), copied, want)
		})
	}
	if diff := cmp.Diff(want, contentOf(t, source)); diff != "" {
		t.Errorf("the source changed (-before +after):\n%s", diff)
	}
}

// move runs a migration that may be killed, and returns 1 if it was. The destination must then
// be whole, or else empty or refused, and whole after one more run.
func (v *victim) move(dir string, args []string, destination engine.Config, want map[string]string) (killed int) {
	if v.run(dir, args...) {
		killed = 1
	}
	e, err := engine.Open(v.Context(), destination)
	unfinished := errors.Is(err, memory.ErrConflict)
	if !unfinished {
		unfinished = len(contentOf(v.T, must(e, err)(v))) == 0
		_ = e.Close()
	}
	v.Logf("to %s: killed %v, unfinished %v", args[len(args)-1], killed == 1, unfinished)
	if unfinished {
		if out, err := v.command(dir, args...).CombinedOutput(); err != nil || killed == 0 {
			v.Fatalf("running it again: %v: %s", err, out)
		}
	}
	e = enginetest.Open(v.T, destination)
	defer e.Close()
	if err := e.Flush(v.Context()); err != nil {
		v.Fatal(err)
	}
	if diff := cmp.Diff(want, contentOf(v.T, e)); diff != "" {
		v.Fatalf("(-source +destination):\n%s", diff)
	}
	wantHealthy(v.T, e)
	return killed
}

// contentOf returns each user's messages as text, and the store's counts under no name. It is empty for an empty store.
func contentOf(t *testing.T, e *engine.Engine) map[string]string {
	content := map[string]string{}
	for _, user := range must(e.Users(t.Context(), memory.Paging{Limit: 1000}))(t).Items {
		for _, m := range must(e.List(t.Context(), memory.Listing{User: user}))(t).Items {
			content[user] += fmt.Sprintln(m.ID, m.Ref, m.Text)
		}
	}
	if len(content) > 0 {
		content[""] = fmt.Sprintf("%+v", must(e.Stats(t.Context(), memory.Scope{}))(t))
	}
	return content
}
