package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// say stores a session of ana's, some days ago. Its turns are the user's and the assistant's by turns, and their ids are the days and their place.
func (s site) say(daysAgo int, turns ...string) {
	s.Helper()
	for i, text := range turns {
		enginetest.Remember(s, s.engine, memory.Message{
			User: "ana", ID: fmt.Sprint(daysAgo, "-", i), Session: fmt.Sprint(daysAgo), Text: text, Role: []memory.Role{memory.RoleUser, memory.RoleAssistant}[i%2],
			Time: s.engine.Now().AddDate(0, 0, -daysAgo).Add(time.Duration(i) * time.Minute),
		})
	}
}

func (s site) wantMessages(want int) {
	s.Helper()
	if got := ok(s.engine.Stats(s.Context(), memory.Scope{User: "ana"}))(s).Messages; got != want {
		s.Errorf("%d messages are stored, want %d", got, want)
	}
}

func TestBrowserPreviewsWhatIsForgotten(t *testing.T) {
	b := newBrowser(t, "plain")

	// A twin that sleep has merged, and a reply.
	b.say(9, "The gate code is 7741.", "Noted, 7741.")
	b.say(8, "The gate code is 7741.", "Fine.")
	if report := ok(b.engine.Consolidate(t.Context(), memory.SleepRequest{User: "ana"}))(t); report.Merged != 1 {
		t.Fatalf("sleep merged %d", report.Merged)
	}
	b.open("memories?text=gate+code")
	b.pick(".list a", "The gate code")
	b.pick("a.danger", "Forget")
	b.reads("#going", "1 message would be erased")
	b.reads("#copies label:has(:checked)", "The gate code is 7741. duplicate", "Noted, 7741. repeats the words").never("Fine")
	b.pick("a.button", "Cancel")
	b.wantMessages(4)
	b.open("forget?id=9-0&back=memories")
	b.pick("button", "Forget for good")
	b.reads("main", "Forgotten for good", "Fine.").never("7741")

	// A fact with its neighbour, first without its copy.
	b.say(7, "I live in Tartu.")
	b.say(6, "I have moved to Ghent. I work at Acme.")
	b.say(5, "I have moved to Ghent. I work at Acme.")
	b.open("forget?id=6-0")
	b.reads("#gone", "Ghent", "Acme")
	b.reads("#reopened", "Tartu")
	b.do(chromedp.Click(chromedp.CSS("#copies input")))
	b.pick("button", "Forget for good")
	b.reads("main", "nothing was erased").never("Tartu")
	b.reads("#remaining", "Ghent", "Acme")
	b.wantMessages(4)
	b.pick("button", "Forget for good")
	b.reads("[role=status]", "other messages that say the same are still stored")
	b.pick("#home a.danger", "Forget")
	b.reads("#gone", "Ghent", "Acme")
	b.pick("button", "Forget for good")
	b.reads("main", "Forgotten for good", "Tartu").never("Ghent", "Acme")

	// A correction.
	tartu := ok(b.engine.Facts(t.Context(), memory.FactQuery{User: "ana"}))(t).Items[0]
	ok(b.engine.CorrectFact(t.Context(), memory.FactCorrection{Item: memory.Item{User: "ana", ID: tartu.ID}, Text: "I live in Turku."}))(t)
	b.open("")
	b.pick("#home a.danger", "Forget")
	b.reads("#reopened", "would hold again", "Tartu")

	// A procedure.
	for run := range 4 {
		for i, step := range []string{"build", "sign", "upload"} {
			enginetest.Remember(t, b.engine, memory.Message{
				User: "ana", Role: memory.RoleTool, Action: step, Text: "Did " + step, Session: fmt.Sprint("run", run),
				Time: b.engine.Now().AddDate(0, 0, -run).Add(time.Duration(i-9) * time.Minute),
			})
		}
	}
	b.open("procedures")
	b.pick("a.danger", "Forget")
	b.reads("main", "Procedure: ", "12 messages would be erased", "Did sign")
	b.pick("button", "Forget for good")
	b.reads("main", "Forgotten for good", "No procedures yet")
	b.wantMessages(3)
}

// stuckVectors takes no changes while it is stuck.
type stuckVectors struct {
	semantic.Server
	stuck *atomic.Bool
}

func (s stuckVectors) Apply(ctx context.Context, changes []semantic.Change) error {
	if s.stuck.Load() {
		return errors.New("stuck")
	}
	return s.Server.Apply(ctx, changes)
}

func TestBrowserTellsOfAHiddenCopy(t *testing.T) {
	chromium, cfg, stuck := findChromium(t), enginetest.Config(t), new(atomic.Bool)
	// while runs erase at a time when a copy cannot be removed: from the server of vectors, or else from the log that a reader holds.
	while := func(erase func()) {
		stuck.Store(true)
		defer stuck.Store(false)
		erase()
	}
	switch cfg.Reader = "plain"; {
	case cfg.Vectors != nil:
		cfg.Vectors = stuckVectors{cfg.Vectors, stuck}
	case cfg.Record != nil:
		t.Skip("PostgreSQL alone has no index that could lag")
	default:
		while = func(erase func()) {
			db := ok(sqldb.OpenSQLite(t.Context(), cfg.Dir))(t)
			defer db.Close()
			ok(sqldb.Read(t.Context(), db, func(tx *sqldb.Tx) (int, error) {
				defer erase()
				return sqldb.One[int](tx, `SELECT COUNT(*) FROM messages`)
			}))(t)
		}
	}
	b := newSite(t, cfg).browse(chromium)
	b.say(2, "I live in Porto.")
	b.say(1, "I work at Acme.")
	b.open("")
	b.pick("#home a.danger", "Forget")
	while(func() { b.pick("button", "Forget for good") })
	b.reads("main", "An index still holds a hidden copy", "Acme").never("for good", "Porto")
}
