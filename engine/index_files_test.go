package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

// A filed store has a user u1 whose history lies in the index files of several shards.
type filed struct {
	*testing.T
	cfg    engine.Config
	set    *bench.Set
	stored []memory.Message
}

func newFiled(t *testing.T, seed uint64) *filed {
	f := &filed{T: t, cfg: enginetest.Embedded(t), set: must(bench.Generate(bench.Plan{Messages: 700, Seed: seed}))(t)}
	f.cfg.Reader, f.cfg.Clock = "plain", enginetest.NewClock(f.set.Questions[0].Time).Now
	for i := range f.set.Messages {
		if m := &f.set.Messages[i]; i/20%5 == 0 {
			m.Project, m.Tags, m.Speaker = "p", []string{"t"}, "Ana"
		}
	}
	for range 2 {
		enginetest.SkipKeys(t, f.cfg.Dir, "u1", table.ShardKeys-50)
		f.inNewProcess(func(e *engine.Engine) { f.add(e, 80) })
	}
	if len(f.files("")) < 10 {
		t.Fatalf("writing left only the files %q", f.files(""))
	}
	return f
}

func (f *filed) inNewProcess(work func(*engine.Engine)) {
	e := enginetest.Open(f.T, f.cfg)
	defer e.Close()
	work(e)
}

func (f *filed) add(e *engine.Engine, n int) {
	next := f.set.Messages[:min(n, len(f.set.Messages))]
	enginetest.Remember(f.T, e, next...)
	f.stored, f.set.Messages = append(f.stored, next...), f.set.Messages[len(next):]
}

func (f *filed) files(holding string) []string {
	return enginetest.FilesWith(f.T, filepath.Join(f.cfg.Dir, mind.Folder), holding)
}

// readings returns what each of the indexes has to say.
func (f *filed) readings(e *engine.Engine) (all []any) {
	e, ctx := e.As(engine.Access{ReadOnly: true}), f.Context()
	for i, question := range f.set.Questions {
		if q := question.Query(); i%5 == 0 {
			q.Project, q.Explain, q.Fill = []string{"", "p"}[i%2], true, true
			answer := enginetest.Ask(f.T, e, q)
			all = append(all, answer.Prompt, answer.Evidence, answer.Degraded)
		}
	}
	return append(all,
		must(e.Facts(ctx, memory.FactQuery{User: "u1", Project: "p", History: true}))(f),
		must(e.Graph(ctx, memory.GraphQuery{User: "u1", Project: "p"}))(f),
		must(e.Procedures(ctx, memory.ProcedureQuery{User: "u1", Project: "p"}))(f),
		must(e.Search(ctx, memory.Search{User: "u1", Project: "p", Tags: []string{"t"}}))(f),
		must(e.Strengths(ctx, memory.StrengthListing{User: "u1", Paging: memory.Paging{Limit: 1000}}))(f))
}

// wantAsInMemory checks a new process, and any that are open.
func (f *filed) wantAsInMemory(after string, open ...*engine.Engine) {
	f.Helper()
	f.inNewProcess(func(e *engine.Engine) {
		inMemory := enginetest.WithoutFiles(f.T, e, f.cfg)
		defer inMemory.Close()
		want := f.readings(inMemory)
		for i, e := range append(open, e) {
			if diff := cmp.Diff(want, f.readings(e)); diff != "" {
				f.Fatalf("after %s, process %d differs from indexes in memory:\n%s", after, i, diff)
			}
		}
	})
}

func TestIndexFilesGiveTheResultsOfIndexesInMemory(t *testing.T) {
	t.Parallel()
	const seed = 1
	f, random, ctx := newFiled(t, seed), rand.New(rand.NewPCG(seed, 0)), t.Context()
	lasting := enginetest.Open(t, f.cfg)
	item := func() memory.Item { return memory.Item{User: "u1", ID: f.stored[random.IntN(len(f.stored))].ID} }
	fact := func(e *engine.Engine) memory.Item {
		facts := must(e.Facts(ctx, memory.FactQuery{User: "u1"}))(t).Items
		return memory.Item{User: "u1", ID: facts[random.IntN(len(facts))].ID}
	}
	forget := func(e *engine.Engine) {
		erased := must(e.Forget(ctx, memory.Erasure{User: "u1", IDs: []string{item().ID, item().ID, fact(e).ID}}))(t)
		if len(erased.Pending) > 0 {
			t.Fatalf("pending: %q", erased.Pending)
		}
		f.stored = each.Where(f.stored, func(m memory.Message) bool {
			_, err := e.Message(ctx, memory.Item{User: "u1", ID: m.ID})
			return err == nil
		})
	}
	for i, change := range []func(*engine.Engine){
		func(e *engine.Engine) { f.add(e, 300) },
		func(e *engine.Engine) {
			f.add(e, 40)
			must(e.PinFact(ctx, fact(e)))(t)
			must(e.RetractFact(ctx, fact(e)))(t)
			must(e.Feedback(ctx, memory.Feedback{User: "u1", Used: []string{item().ID, item().ID}, Wrong: []string{item().ID}}))(t)
		},
		func(e *engine.Engine) {
			must(e.Consolidate(ctx, memory.SleepRequest{User: "u1", Now: e.Now().Add(90 * 24 * time.Hour)}))(t)
		},
		forget,
		func(e *engine.Engine) {
			must(e.Correct(ctx, memory.Correction{Item: item(), Text: "I live in Ghent."}))(t)
			must(e.Undo(ctx, memory.Owner{User: "u1"}))(t)
			f.add(e, 100)
		},
		forget,
	} {
		f.inNewProcess(change)
		f.wantAsInMemory(fmt.Sprint("change ", i), lasting)
	}
}

func TestNoDamageToIndexFilesIsAnErrorOrAWrongAnswer(t *testing.T) {
	t.Parallel()
	f := newFiled(t, 2)
	paths, damaged := f.files(""), map[string][]byte{}
	contents := each.Map(paths, func(path string) []byte { return must(os.ReadFile(path))(t) })
	for i, path := range paths {
		content := slices.Clone(contents[i])
		switch i % 4 {
		case 0:
			content = content[:len(content)/2]
		case 1:
			content[len(content)/2]++
		case 2:
			content = contents[i-1]
		}
		must(0, os.Remove(path))(t)
		if i%4 < 3 {
			must(0, os.WriteFile(path, content, 0o600))(t)
			damaged[path] = content
		}
	}
	f.wantAsInMemory("damage")
	if made := f.files(""); len(made) < len(paths) {
		t.Errorf("%q are left of %q", made, paths)
	}
	for _, path := range f.files("") {
		if slices.Equal(must(os.ReadFile(path))(t), damaged[path]) {
			t.Errorf("%s was not made anew", path)
		}
		for _, path := range []string{path, filepath.Dir(path), filepath.Join(f.cfg.Dir, mind.Folder)} {
			if mode := must(os.Stat(path))(t).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
				t.Errorf("%s has mode %s", path, mode)
			}
		}
	}
}

// The restored store goes on to reach the same numbers as the one whose files it finds.
func TestARestoredBackupTakesNothingFromLaterFiles(t *testing.T) {
	t.Parallel()
	f, backup := newFiled(t, 3), t.TempDir()
	f.inNewProcess(func(e *engine.Engine) {
		must(e.Backup(t.Context(), backup))(t)
		f.add(e, 260)
	})
	later := f.cfg.Dir
	f.cfg.Dir = backup
	must(0, os.CopyFS(filepath.Join(backup, mind.Folder), os.DirFS(filepath.Join(later, mind.Folder))))(t)
	e := enginetest.Open(t, f.cfg)
	f.add(e, 260)
	f.wantAsInMemory("a restore", e)
}

func TestForgettingReachesTheIndexFiles(t *testing.T) {
	t.Parallel()
	f := newFiled(t, 4)
	secret := memory.Message{User: "u1", ID: "secret", Text: "I live in Zyxwold."}
	tell := func() {
		f.inNewProcess(func(e *engine.Engine) {
			enginetest.Remember(t, e, secret)
			f.add(e, 260)
		})
		if len(f.files("Zyxwold")) < 3 {
			t.Fatalf("the text, the fact and the edge are not all filed: %q", f.files("Zyxwold"))
		}
	}
	wantGone := func(after string) {
		t.Helper()
		if left := append(f.files("Zyxwold"), f.files(secret.ID)...); len(left) > 0 {
			t.Fatalf("after %s, %q still hold it", after, left)
		}
	}
	tell()
	untouched := f.files("")[0]
	before := must(os.Stat(untouched))(t)
	f.inNewProcess(func(e *engine.Engine) {
		must(e.Erase(t.Context(), memory.Item{User: "u1", ID: secret.ID}))(t)
		wantGone("forget")
	})
	if !os.SameFile(before, must(os.Stat(untouched))(t)) {
		t.Error("another shard was written anew")
	}

	// While the folder is out of its sight, a process erases as one does that dies after its commit.
	folder := filepath.Join(f.cfg.Dir, mind.Folder)
	dieErasing := func(erasure memory.Erasure) {
		must(0, os.Rename(folder, folder+".away"))(t)
		f.inNewProcess(func(e *engine.Engine) {
			if erasure.All {
				must(e.Forget(t.Context(), erasure))(t)
			} else { // the search for copies would load the facts, and file them anew
				must(e.Erase(t.Context(), memory.Item{User: erasure.User, ID: erasure.IDs[0]}))(t)
			}
		})
		must(0, os.Rename(folder+".away", folder))(t)
		// One that has a deadline leaves it for later, and its own tasks fail.
		hurried, cancel := context.WithTimeout(sqldb.WithFault(t.Context(), func(query string) error {
			if strings.HasPrefix(query, "SELECT id FROM index_files") {
				return errors.New("killed")
			}
			return nil
		}), time.Hour)
		defer cancel()
		e := must(engine.Open(hurried, f.cfg))(t)
		if h := e.Health(t.Context()); h.Backlogs["erasures"] != 1 {
			t.Errorf("health = %+v, though the files hold what was erased", h)
		}
		must(0, e.Close())(t)
		f.inNewProcess(func(*engine.Engine) { wantGone("a forget that was cut short") })
	}
	tell()
	dieErasing(memory.Erasure{User: "u1", IDs: []string{secret.ID}})
	f.wantAsInMemory("forget")
	dieErasing(memory.Erasure{User: "u1", All: true})
	if left := must(os.ReadDir(folder))(t); len(left) > 0 {
		t.Errorf("a forgotten user left %q", left)
	}

	enginetest.SkipKeys(t, f.cfg.Dir, "u1", 2*table.ShardKeys)
	f.inNewProcess(func(e *engine.Engine) { f.add(e, 20) })
	f.wantAsInMemory("the user's return")
	f.inNewProcess(func(e *engine.Engine) {
		must(e.Forget(t.Context(), memory.Erasure{User: "u1", All: true}))(t)
		if left := f.files(""); len(left) > 0 {
			t.Errorf("a forgotten user left %q", left)
		}
	})
}
