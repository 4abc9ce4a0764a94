package reliability

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

var (
	kills = flag.Int("kills", 18, "how many times TestKills kills a process; TestKillsDuringMigrate kills a fifth as often")
	seed  = flag.Uint64("seed", 1, "the seed of the random tests")
)

// A victim is a store whose processes get killed, with what must be in it.
type victim struct {
	*testing.T
	random  *rand.Rand
	cfg     engine.Config
	supply  []memory.Message
	next    int
	present map[string]string // text by id, of all that was acknowledged and not erased
	// doubtful groups were cut off: each must be there whole or not at all.
	doubtful [][]memory.Message
	// forgotten are the ids that a forget has named since the last check.
	forgotten []string
	// usual is how long each command takes when left alone.
	usual map[string]time.Duration
}

// newVictim returns an empty store. Victims that share usual need not each time a command anew.
func newVictim(t *testing.T, random *rand.Rand, supply []memory.Message, usual map[string]time.Duration) *victim {
	// With no model to wait for, a process is mostly killed at work on the store.
	cfg := engine.Config{Dir: t.TempDir(), Embedding: fakeProvider(t), Reader: "plain", ShortLived: true}
	return &victim{T: t, random: random, cfg: cfg, supply: supply, present: map[string]string{}, usual: usual}
}

func TestKills(t *testing.T) {
	if testing.Short() {
		t.Skip("its processes run no code that other tests leave out")
	}
	t.Log("seed", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	supply := must(bench.Generate(bench.Plan{Messages: 3000, Seed: *seed}))(t).Messages
	works := []struct {
		name string
		run  func(*victim) (killed bool)
	}{
		{"migration", (*victim).migrate}, {"ingest", (*victim).ingest}, {"import", (*victim).importFile},
		{"sleep", (*victim).sleep}, {"forget", (*victim).forget}, {"indexing", (*victim).index},
	}
	done, usual := map[string]int{}, map[string]time.Duration{}
	var v *victim
	for n := range *kills {
		if n%18 == 0 { // a new store keeps each check quick
			v = newVictim(t, random, supply, usual)
			enginetest.SkipKeys(t, v.cfg.Dir, "u1", table.ShardKeys-100) // so that it has index files, of two shards
		}
		work := works[n%len(works)]
		for killed := false; !killed; {
			killed = work.run(v)
			v.verify(work.name)
		}
		done[work.name]++
	}
	t.Log("kills:", done)
}

func (v *victim) command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), childVariable+"=1", "REMRAG_DATA="+dir, "REMRAG_SLEEP_EVERY=0", "REMRAG_LOG_FORMAT=json", "REMRAG_READER=plain",
		"REMRAG_EMBEDDER=openai", "REMRAG_EMBEDDER_MODEL=hashed", "REMRAG_EMBEDDER_URL="+v.cfg.Embedding.URL, "REMRAG_EMBEDDER_KEY=none")
	return cmd
}

// run runs a command, and kills it at a random point between the time that the
// program takes to start and the time that this command last took.
func (v *victim) run(dir string, args ...string) (killed bool) {
	if v.usual["version"] == 0 && args[0] != "version" {
		v.run(dir, "version")
	}
	cmd := v.command(dir, args...)
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	start := time.Now()
	if err := cmd.Start(); err != nil {
		v.Fatal(err)
	}
	if usual := v.usual[args[0]]; usual > 0 {
		from := min(v.usual["version"], usual/2)
		defer time.AfterFunc(from+time.Duration(v.random.Int64N(int64(usual-from))), func() { _ = cmd.Process.Kill() }).Stop()
	}
	err := cmd.Wait()
	if err == nil {
		v.usual[args[0]] = time.Since(start)
	} else if output.Len() > 0 && cmd.ProcessState.Exited() {
		v.Fatalf("%q: %v\n%s", args, err, &output)
	}
	return err != nil
}

func (v *victim) take(n int) []memory.Message {
	messages := make([]memory.Message, n)
	for i := range messages {
		messages[i] = v.supply[v.next%len(v.supply)]
		messages[i].ID = fmt.Sprint("n", v.next)
		messages[i].Text += " " + markOf(messages[i].ID)
		v.next++
	}
	return messages
}

// markOf is a word that only one message holds.
func markOf(id string) string { return "qz" + id + "zq" }

func (v *victim) acknowledged(messages []memory.Message) {
	for _, m := range messages {
		v.present[m.ID] = m.Text
	}
}

func (v *victim) open(dir string) *engine.Engine {
	cfg := v.cfg
	cfg.Dir = dir
	return enginetest.Open(v.T, cfg)
}

// migrate kills the first start on an empty folder, which runs every migration.
func (v *victim) migrate() bool {
	dir := v.TempDir()
	killed := v.run(dir, "stats")
	e := v.open(dir)
	defer e.Close()
	enginetest.Remember(v.T, e, v.supply[:5]...)
	wantHealthy(v.T, e)
	return killed
}

// ingest kills a server while four clients write to it.
func (v *victim) ingest() bool {
	cmd := v.command(v.cfg.Dir, "serve", "--port", "0")
	log := bufio.NewReader(must(cmd.StderrPipe())(v))
	if err := cmd.Start(); err != nil {
		v.Fatal(err)
	}
	defer func() { _, _ = io.Copy(io.Discard, log); _ = cmd.Wait() }()
	defer func() { _ = cmd.Process.Kill() }()
	var entry struct{ URL string }
	for entry.URL == "" {
		_ = json.Unmarshal(must(log.ReadBytes('\n'))(v), &entry)
	}
	var mu sync.Mutex
	var clients sync.WaitGroup
	left := 1 + v.random.IntN(30)
	for range 4 {
		clients.Go(func() {
			for alive := true; alive; {
				mu.Lock()
				batch := memory.Batch{Messages: v.take(1 + v.random.IntN(5)), Wait: v.random.IntN(2) == 0}
				mu.Unlock()
				alive = post(entry.URL+"/ingest", batch) == nil
				mu.Lock()
				if alive {
					v.acknowledged(batch.Messages)
				} else {
					v.doubtful = append(v.doubtful, batch.Messages)
				}
				if left--; left == 0 {
					_ = cmd.Process.Kill()
				}
				mu.Unlock()
			}
		})
	}
	clients.Wait()
	if left > 0 {
		v.Fatal("the server refused writes before it was killed")
	}
	return true
}

func post(url string, in any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	reply, err := http.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	body, err = io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, body)
	}
	return err
}

// importFile kills an import, and then lets it run again to its end.
func (v *victim) importFile() bool {
	messages, path := v.take(150), filepath.Join(v.TempDir(), "messages.jsonl")
	var lines bytes.Buffer
	for _, m := range messages {
		lines.Write(append(must(json.Marshal(m))(v), '\n'))
	}
	if err := os.WriteFile(path, lines.Bytes(), 0o600); err != nil {
		v.Fatal(err)
	}
	killed := v.run(v.cfg.Dir, "import", path)
	e := v.open(v.cfg.Dir)
	wantHealthy(v.T, e)
	_ = e.Close()
	if out, err := v.command(v.cfg.Dir, "import", path).CombinedOutput(); err != nil {
		v.Fatalf("%v: %s", err, out)
	}
	v.acknowledged(messages)
	return killed
}

func (v *victim) sleep() bool {
	// New messages give each pass something to do.
	messages, e := v.take(60), v.open(v.cfg.Dir)
	enginetest.Remember(v.T, e, messages...)
	v.acknowledged(messages)
	_ = e.Close()
	return v.run(v.cfg.Dir, "consolidate", "--user", "u1", "--now", "2026-01-01")
}

func (v *victim) forget() bool {
	ids := slices.Sorted(maps.Keys(v.present))
	v.random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	ids = ids[:5]
	v.forgotten = ids
	killed := v.run(v.cfg.Dir, append([]string{"forget", "--user", "u1"}, ids...)...)
	var group []memory.Message
	for _, id := range ids {
		group = append(group, memory.Message{ID: id, Text: v.present[id]})
		delete(v.present, id)
	}
	if killed {
		v.doubtful = append(v.doubtful, group)
	}
	return killed
}

// index kills a query that has to make the index files anew.
func (v *victim) index() bool {
	must(0, os.RemoveAll(filepath.Join(v.cfg.Dir, mind.Folder)))(v)
	return v.run(v.cfg.Dir, "query", "--user", "u1", "--text", "Where do I live?")
}

// verify checks that the store holds each acknowledged message once and whole, and no other.
func (v *victim) verify(work string) {
	e := v.open(v.cfg.Dir)
	defer e.Close()
	wantHealthy(v.T, e)
	stored, listed := map[string]string{}, 0
	for l := (memory.Listing{User: "u1", Paging: memory.Paging{Limit: 1000}}); ; {
		page := must(e.List(v.Context(), l))(v)
		for _, m := range page.Items {
			stored[m.ID], listed = m.Text, listed+1
		}
		if l.Cursor = page.Next; l.Cursor == "" {
			break
		}
	}
	for _, group := range v.doubtful {
		if stored[group[0].ID] != "" {
			v.acknowledged(group)
		}
	}
	v.doubtful = nil
	if listed != len(v.present) || !maps.Equal(stored, v.present) {
		v.Fatalf("after %s the store lists %d messages, which are not the %d that it should hold", work, listed, len(v.present))
	}
	v.verifyErasure()
	v.verifyIndexes(work, e)
}

func (v *victim) verifyErasure() {
	for _, id := range v.forgotten {
		if files := enginetest.FilesWith(v, v.cfg.Dir, markOf(id)); v.present[id] == "" && len(files) > 0 {
			v.Fatalf("%s is erased, but still in %q", id, files)
		}
	}
	v.forgotten = nil
}

// verifyIndexes checks that the index files answer as indexes do that are made from the record.
func (v *victim) verifyIndexes(work string, e *engine.Engine) {
	must(0, e.Flush(v.Context()))(v)
	inMemory := enginetest.WithoutFiles(v, e, v.cfg)
	defer inMemory.Close()
	for range 3 {
		q := memory.Query{User: "u1", Text: v.supply[v.random.IntN(v.next+1)%len(v.supply)].Text, Fill: true, Now: e.Now()}
		ask := func(e *engine.Engine) string { return enginetest.Ask(v, e.As(engine.Access{ReadOnly: true}), q).Prompt }
		if got, want := ask(e), ask(inMemory); got != want {
			v.Fatalf("after %s the index files give\n%s\nand the record\n%s", work, got, want)
		}
	}
}
