package engine_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

var release = flag.String("release", "", "write a store of this version to testdata/releases/NAME")

// A released store is a folder with the database, and with what its own release
// saw in it. Such a folder is never rewritten.
const (
	releasesDir  = "testdata/releases"
	releasedDB   = "remrag.db.gz"
	releasedView = "contents.json.gz"

	// releaseAge is how long after exportDay the store is read.
	releaseAge = time.Hour
)

// releasedContents is what a store holds, without what ranking decides.
type releasedContents struct {
	Secret string         `json:"secret"` // of an API key
	Parts  map[string]any `json:"parts"`
}

func TestReleasedStoresOpenWhole(t *testing.T) {
	if *release != "" {
		writeRelease(t, filepath.Join(releasesDir, *release))
	}
	folders, err := os.ReadDir(releasesDir)
	if err != nil || len(folders) == 0 {
		t.Fatalf("no released store: %v", err)
	}
	for _, folder := range folders {
		t.Run(folder.Name(), func(t *testing.T) {
			ok, dir := succeeds(t), filepath.Join(releasesDir, folder.Name())
			cfg := releasedStore(t, folder.Name())
			var want releasedContents
			ok(nil, json.Unmarshal(readZipped(t, filepath.Join(dir, releasedView)), &want))

			e := enginetest.Open(t, cfg)
			if err := covers(contentsOf(t, e), want.Parts); err != nil {
				t.Error(err)
			}
			if checkup, err := e.Check(t.Context()); err != nil || !checkup.OK {
				t.Errorf("Check = %+v, %v", checkup, err)
			}
			if key, _, err := e.Authenticate(t.Context(), want.Secret); err != nil || key == nil || key.Tenant != "acme" {
				t.Errorf("Authenticate = %+v, %v", key, err)
			}
			block := enginetest.Ask(t, e, memory.Query{User: "u", Text: "At what cone does my kiln fire?"}).Prompt
			if !strings.Contains(block, "cone 9") || !strings.Contains(block, "peanuts") {
				t.Errorf("the block lacks the kiln or the rule:\n%s", block)
			}

			// What the release stored must also meet what comes after.
			if report, err := e.Undo(t.Context(), memory.Owner{User: "u"}); err != nil || userStats(t, e, "u").Archived != 0 {
				t.Errorf("Undo = %+v, %v", report, err)
			}
			enginetest.Remember(t, e, memory.Message{User: "u", Text: "I no longer love jazz."})
			if jazz := factSaying(t, e, "u", "I love jazz"); jazz.Status != memory.FactReplaced {
				t.Errorf("a new statement left %+v", jazz)
			}
		})
	}
}

// releasedStore returns the settings of a copy of a released store.
func releasedStore(t *testing.T, name string) engine.Config {
	cfg := enginetest.Embedded(t)
	cfg.Clock = enginetest.NewClock(exportDay.Add(releaseAge)).Now
	succeeds(t)(nil, os.WriteFile(filepath.Join(cfg.Dir, "remrag.db"), readZipped(t, filepath.Join(releasesDir, name, releasedDB)), 0o600))
	return cfg
}

func TestTheFirstReleasesStoreIsReadAgain(t *testing.T) {
	embedtest.Local(t)
	cfg := releasedStore(t, "v1")
	embedded := countingEmbedder(&cfg)
	e := enginetest.Open(t, cfg)
	check := func(when string) {
		for words, want := range map[string]memory.FactStatus{
			"Tartu": memory.FactReplaced, "Ghent": memory.FactCurrent, "oboe": memory.FactRetracted, "bees": memory.FactCurrent,
			"peanuts": memory.FactCurrent,
		} {
			if f := factSaying(t, e, "u", words); f.Status != want || f.Pinned != (words == "bees") {
				t.Errorf("%s: got %+v, want it %s", when, f, want)
			}
		}
		if f := factSaying(t, e, "u", "Is a potter"); f.Basis != memory.BasisInferred {
			t.Errorf("%s: the inference is %+v", when, f)
		}
		answer := enginetest.Ask(t, e, memory.Query{User: "u", Text: "At what cone does my kiln fire?"})
		if !strings.Contains(answer.Prompt, "cone 9") || !strings.Contains(answer.Prompt, "peanuts") || len(answer.Degraded) != 0 {
			t.Errorf("%s: degraded %q, block:\n%s", when, answer.Degraded, answer.Prompt)
		}
		wantHealthy(t, e)
	}
	before, exported := userStats(t, e, "u"), exportOf(t, e, "u")
	wantRereading(t, e, before.Messages)
	succeeds(t)(nil, e.Flush(t.Context()))
	if exportOf(t, e, "u") != exported {
		t.Error("reading again changed the export")
	}
	if n := embedded.Load(); n != 0 {
		t.Errorf("reading again embedded %d texts", n)
	}
	check("after")
	after := userStats(t, e, "u")
	if after.Rereading != 0 || after.Archived == 0 || after.Archived != before.Archived || after.ActiveChars != before.ActiveChars || after.Procedures < before.Procedures {
		t.Errorf("%+v became %+v", before, after)
	}
	if f := factSaying(t, e, "u", "atorvastatin"); f.Attribute == "" {
		t.Errorf("this was not read again: %+v", f)
	}
	if report, err := e.Consolidate(t.Context(), memory.SleepRequest{User: "u"}); err != nil || !report.Contract.OK {
		t.Errorf("the next sleep gave %+v, %v", report.SleepCounts, err)
	}

	e = enginetest.Open(t, releasedStore(t, "v1"))
	check("before")
	wantRereading(t, e, before.Messages)
}

func TestThePlainReaderKeepsAndUpdatesTheFirstReleasesFacts(t *testing.T) {
	e := openPlain(t, releasedStore(t, "v1"))
	want := ledgerOf(t, e, "u")
	succeeds(t)(nil, e.Flush(t.Context()))
	if got := ledgerOf(t, e, "u"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	tellInTurn(t, e, "I moved to Oslo.", "I'm no longer allergic to peanuts.")
	for _, words := range []string{"Ghent", "severely allergic"} {
		if f := factSaying(t, e, "u", words); f.Status != memory.FactReplaced {
			t.Errorf("a new statement left %+v", f)
		}
	}
}

func writeRelease(t *testing.T, dir string) {
	ok, clock, cfg := succeeds(t), enginetest.NewClock(exportDay), enginetest.Embedded(t)
	cfg.Clock = clock.Now
	ok(nil, os.MkdirAll(releasesDir, 0o750))
	ok(nil, os.Mkdir(dir, 0o750))
	e := enginetest.Open(t, cfg)
	liveALife(t, e, clock)
	importText(t, e, `{"remrag": "inferences", "user": "u", "data": [{"source": "kiln", "quote": "My kiln", "text": "Is a potter.", "kind": "profile"}]}`, memory.Import{})
	enginetest.Remember(t, e,
		memory.Message{User: "u", Text: "My sister Ilse is married to Joris."},
		memory.Message{User: "u", Role: memory.RoleAssistant, Text: "I'll email the invoice tomorrow."})
	sleepOnAYear(t, e)
	ok(e.SwitchMemory(t.Context(), memory.Switch{User: "private", On: new(false)}))
	key, err := e.CreateKey(t.Context(), memory.Grant{Tenant: "acme"})
	ok(nil, err)
	clock.Advance(exportDay.Add(releaseAge).Sub(clock.Now()))

	contents := contentsOf(t, e)
	for name, part := range contents {
		if text, _ := json.Marshal(part); bytes.Contains(text, []byte(`"items":[]`)) {
			t.Errorf("the store has no %s", name)
		}
	}
	view, err := json.Marshal(releasedContents{key.Secret, contents})
	ok(nil, err)
	writeZipped(t, filepath.Join(dir, releasedView), view)
	ok(nil, e.Close())
	db, err := os.ReadFile(filepath.Join(cfg.Dir, "remrag.db"))
	ok(nil, err)
	writeZipped(t, filepath.Join(dir, releasedDB), db)
}

// contentsOf returns every kind of memory in a released store, as decoded JSON.
func contentsOf(t *testing.T, e *engine.Engine) map[string]any {
	ctx, owner, parts := t.Context(), memory.Owner{User: "u"}, map[string]any{}
	add := func(name string) func(any, error) {
		return func(v any, err error) {
			text, failure := json.Marshal(v)
			var decoded any
			if err := errors.Join(err, failure, json.Unmarshal(text, &decoded)); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			parts[name] = decoded
		}
	}
	var export []json.RawMessage
	for line := range strings.Lines(exportOf(t, e, "u")) {
		export = append(export, json.RawMessage(line))
	}
	all := memory.Paging{Limit: 1000}
	add("export")(export, nil)
	add("facts")(e.Facts(ctx, memory.FactQuery{User: "u", Project: "shop", History: true, Paging: all}))
	add("commitments")(e.Facts(ctx, memory.FactQuery{User: "u", Kind: memory.FactCommitment, Paging: all}))
	add("procedures")(e.Procedures(ctx, memory.ProcedureQuery{User: "u"}))
	add("summaries")(e.Summaries(ctx, owner))
	add("archive")(e.Archive(ctx, memory.ArchiveSearch{User: "u", Paging: all}))
	add("graph")(e.Graph(ctx, memory.GraphQuery{User: "u", Entity: "Ilse"}))
	add("checkpoints")(e.Checkpoints(ctx, owner))
	add("sleeps")(e.Sleeps(ctx, owner))
	add("traces")(e.Traces(ctx, owner))
	add("switch")(e.MemorySwitch(ctx, memory.Owner{User: "private"}))
	return parts
}

// covers returns an error unless got holds all of want. A later release may add fields and items.
func covers(got, want any) error {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if err := covers(fields[name], value); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	case []any:
		items, _ := got.([]any)
		for _, item := range want {
			at := slices.IndexFunc(items, func(other any) bool { return covers(other, item) == nil })
			if at < 0 {
				return fmt.Errorf("lost %.300s", fmt.Sprint(item))
			}
			items = items[at+1:]
		}
	default:
		if got != want {
			return fmt.Errorf("got %v, want %v", got, want)
		}
	}
	return nil
}

func readZipped(t *testing.T, path string) []byte {
	ok := succeeds(t)
	zipped, err := os.ReadFile(path)
	ok(nil, err)
	r, err := gzip.NewReader(bytes.NewReader(zipped))
	ok(nil, err)
	content, err := io.ReadAll(r)
	ok(nil, err)
	return content
}

func writeZipped(t *testing.T, path string, content []byte) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write(content)
	succeeds(t)(nil, errors.Join(err, w.Close(), os.WriteFile(path, zipped.Bytes(), 0o644)))
}
