package engine_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func importText(t *testing.T, e *engine.Engine, content string, request memory.Import) memory.Imported {
	t.Helper()
	imported, err := e.Import(t.Context(), strings.NewReader(content), request)
	if err != nil {
		t.Fatal(err)
	}
	return imported
}

func userStats(t *testing.T, e *engine.Engine, user string) memory.Stats {
	t.Helper()
	stats, err := e.Stats(t.Context(), memory.Scope{User: user})
	if err != nil {
		t.Fatal(err)
	}
	return stats
}

func TestScenarioImport(t *testing.T) {
	const export = `[{"id": "c", "current_node": "reply", "mapping": {
		"root": {"message": null},
		"first": {"parent": "root", "message": {"author": {"role": "user"}, "create_time": 1700000000, "content": {"parts": ["My boat is called Petrel."]}}},
		"edited": {"parent": "root", "message": {"author": {"role": "user"}, "create_time": 1700000060, "content": {"parts": ["My boat is called Fulmar."]}}},
		"reply": {"parent": "edited", "message": {"author": {"role": "assistant"}, "create_time": 1700000061, "content": {"parts": ["A fine name."]}}}}}]`
	inEveryStore(t, func(t *testing.T, e *engine.Engine) {
		want := memory.Imported{Formats: []string{"chatgpt"}, Added: 2, Skipped: 2, Reasons: map[string]int{"message on an abandoned branch": 1, "message without text": 1}}
		for _, request := range []memory.Import{{User: "u", DryRun: true}, {User: "u"}} {
			if diff := cmp.Diff(want, importText(t, e, export, request)); diff != "" {
				t.Error(diff)
			}
		}
		want.Added, want.Duplicates = 0, 2
		awakeAndSlept(t, e, func() {
			if diff := cmp.Diff(want, importText(t, e, export, memory.Import{User: "u"})); diff != "" {
				t.Error("rerun:", diff)
			}
			answer := enginetest.Ask(t, e, memory.Query{User: "u", Text: "What is my boat called?", Session: "c"})
			if best := answer.Evidence[0]; best.Text != "My boat is called Fulmar." || best.Role != memory.RoleUser || best.Time.Unix() != 1700000060 || best.Warrant == memory.WarrantWorking {
				t.Errorf("got %+v", best)
			}
			if strings.Contains(answer.Prompt, "Petrel") {
				t.Errorf("the abandoned branch is in\n%s", answer.Prompt)
			}
		})
		if _, err := e.Import(t.Context(), strings.NewReader(`{"settings": {"theme": "dark"}}`), memory.Import{User: "u"}); !errors.Is(err, memory.ErrInvalid) {
			t.Errorf("an unknown shape gave %v", err)
		}
	})
}

func TestABadLineStoresNothing(t *testing.T) {
	e := enginetest.New(t)
	enginetest.Remember(t, e, memory.Message{User: "u", ID: "taken", Text: "one"})
	good := strings.Repeat(`{"user": "u", "text": "ok"}`+"\n", 1000) + `{"user": "u", "id": "mine", "text": "ok"}` + "\n"
	for line, want := range map[string]string{
		`{"text": "a"}`: "user: it is blank",
		`{"user": "u"}`: "text: it is blank",
		`{"user": "u", "text": "a", "role": "boss"}`:                                 `role: "boss" is unknown`,
		`{"user": "u", "text": "two", "id": "taken"}`:                                `id: "taken" is already stored with another text`,
		`{"user": "u", "text": "two", "id": "mine"}`:                                 `id: "mine" stands on an earlier line`,
		`{"user": "u", "text": "` + strings.Repeat("x", engine.MaxTextBytes) + `!"}`: "text: it has 1048577 bytes",
		`{"user": "u", "remrag": "dreams", "data": []}`:                              `remrag: "dreams" is no kind of line`,
		`{"user": "u", "remrag": "marks", "data": [{"mark": "loved"}]}`:              `data[0].mark: "loved" is unknown`,
	} {
		if _, err := e.Import(t.Context(), strings.NewReader(good+line), memory.Import{}); err == nil || !strings.HasPrefix(err.Error(), "line 1002: "+want) {
			t.Errorf("%.60s: got %v, want %s", line, err, want)
		}
	}
	if n := userStats(t, e, "").Messages; n != 1 {
		t.Errorf("%d messages are stored, want 1", n)
	}
}

func TestAnInterruptedImportResumes(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.Embedder, cfg.Embedding.Provider = nil, "none"
	e := enginetest.Open(t, cfg)
	content, inserts := strings.Repeat(`{"user": "u", "role": "tool", "text": "ok"}`+"\n", 1010), 0
	ctx := sqldb.WithFault(t.Context(), func(query string) error {
		if strings.HasPrefix(query, "INSERT INTO messages") {
			if inserts++; inserts == 1005 {
				return errors.New("the disk is full")
			}
		}
		return nil
	})
	if imported, err := e.Import(ctx, strings.NewReader(content), memory.Import{}); err == nil || imported.Added != 1000 || !strings.Contains(err.Error(), "1000 messages are stored") {
		t.Fatalf("got %+v, %v", imported, err)
	}
	imported, stats := importText(t, e, content, memory.Import{}), userStats(t, e, "u")
	if imported.Added != 10 || imported.Duplicates != 1000 || stats.Messages != 1010 || stats.Pending != 0 {
		t.Errorf("got %+v and %+v", imported, stats)
	}
}

func TestAVeryLargeHistoryIsEncodedOnlyOnRequest(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads 17 MB four times")
	}
	e := enginetest.New(t)
	large := strings.Repeat(`{"user": "large", "text": "ok`+strings.Repeat(" ", engine.MaxTextBytes-2)+`"}`+"\n", 17)
	got := importText(t, e, large+`{"user": "small", "text": "I keep bees."}`, memory.Import{})
	if got.Added != 18 || got.Pending != 17 || len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], `"large" has so much text`) {
		t.Errorf("got %+v", got)
	}
	importText(t, e, `{"user": "small", "text": "I play oboe."}`, memory.Import{})
	if stats := userStats(t, e, ""); stats.Pending != 17 || stats.Facts != 2 {
		t.Errorf("after another user's import, got %+v", stats)
	}
	if got := importText(t, e, large, memory.Import{Wait: true}); got.Duplicates != 17 || got.Pending != 0 || len(got.Warnings) > 0 {
		t.Errorf("with wait, got %+v", got)
	}
}

func TestImportKeepsToItsAccess(t *testing.T) {
	e := enginetest.New(t)
	const content = `{"text": "mine"}` + "\n" + `{"user": "v", "text": "theirs"}`
	for _, access := range []engine.Access{{User: "u"}, {ReadOnly: true}} {
		if _, err := e.As(access).Import(t.Context(), strings.NewReader(content), memory.Import{}); !errors.Is(err, memory.ErrForbidden) {
			t.Errorf("%+v: got %v", access, err)
		}
	}
	if err := e.As(engine.Access{User: "u"}).Export(t.Context(), new(strings.Builder), memory.Owner{User: "v"}); !errors.Is(err, memory.ErrForbidden) {
		t.Errorf("exporting another user gave %v", err)
	}
	importText(t, e.As(engine.Access{Tenant: "acme"}), content, memory.Import{User: "u"})
	if n, exported := userStats(t, e, "").Messages, exportOf(t, e, "u"); n != 0 || exported != "" {
		t.Errorf("the default tenant has %d messages: %s", n, exported)
	}
}

func TestImportRedactsAndCountsWhatItLeavesOut(t *testing.T) {
	e := enginetest.New(t)
	if _, err := e.SwitchMemory(t.Context(), memory.Switch{User: "off", On: new(false)}); err != nil {
		t.Fatal(err)
	}
	const content = `{"user": "u", "id": "a", "text": "Staging is postgres://app:hunter2secret@db/app"}
		{"user": "u", "remrag": "history", "data": [{"message": "a", "updated": "2024-01-02", "earlier": [{"text": "It is postgres://app:hunter2secret@db", "time": "2024-01-01"}]}]}
		{"user": "u", "remrag": "associations", "data": [["a", "gone"]]}
		{"user": "u", "text": "a", "ephemeral": true}
		{"user": "off", "text": "a"}`
	want := map[string]int{"ephemeral message": 1, "user whose memory is switched off": 1, "state of a message that is missing or changed": 1}
	for _, added := range []int{1, 0} {
		if got := importText(t, e, content, memory.Import{}); got.Added != added || len(got.Redacted) != 1 || !cmp.Equal(got.Reasons, want) {
			t.Errorf("got %+v", got)
		}
	}
	if exported := exportOf(t, e, "u"); strings.Contains(exported, "hunter2secret") || !strings.Contains(exported, "It is postgres") {
		t.Errorf("the store holds\n%s", exported)
	}
}

func TestANewerMem0ListingCorrectsTheOlder(t *testing.T) {
	e := enginetest.New(t)
	listing := func(text string) string { return fmt.Sprintf(`[{"id": "1", "user_id": "u", "memory": %q}]`, text) }
	for i, c := range []struct {
		text      string
		corrected int
	}{{"Likes tea", 0}, {"Likes coffee", 1}, {"Likes coffee", 0}, {"Likes tea", 0}} {
		if got := importText(t, e, listing(c.text), memory.Import{}); got.Corrected != c.corrected {
			t.Errorf("import %d: got %+v", i, got)
		}
	}
	if got, err := e.Get(t.Context(), memory.Item{User: "u", ID: "1"}); err != nil || got.Text != "Likes coffee" {
		t.Errorf("got %+v, %v", got, err)
	}
}
