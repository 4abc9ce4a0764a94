package engine_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestANewProcessLinksToFactsOnOldPages(t *testing.T) {
	cfg := enginetest.Config(t)
	cfg.Reader = "plain"
	first := enginetest.Open(t, cfg)
	enginetest.Remember(t, first, stated(1, "I live in Tartu."), stated(2, "I live in Riga."))
	chatter := make([]memory.Message, 300)
	for i := range chatter {
		chatter[i] = memory.Message{User: "u", Text: "ok thanks", Time: inMonth(3)}
	}
	enginetest.Remember(t, first, chatter...)

	enginetest.Remember(t, enginetest.Open(t, cfg), stated(4, "I live in Ghent."))
	wantFacts(t, first, memory.FactQuery{}, "I live in Ghent.")
	eraseIDs(t, enginetest.Open(t, cfg), "u", "I live in Riga.")
	enginetest.Remember(t, first, stated(5, "I live in Oslo."))
	wantFacts(t, first, memory.FactQuery{}, "I live in Oslo.")

	eraseIDs(t, first, "u", "I live in Tartu.")
	inRecord(t, cfg, func(tx *sqldb.Tx) error {
		left, err := sqldb.Exists(tx, `SELECT page FROM claim_pages WHERE page = 0 AND LENGTH(body) > 0`)
		if left {
			t.Error("sketches of erased claims are still stored")
		}
		return err
	})
}

func TestCopiesOfOneInstantAreOneFact(t *testing.T) {
	e := enginetest.NewPlain(t)
	copies := make([]memory.Message, 300)
	for i := range copies {
		copies[i] = stated(1, "I live in Tartu.")
		copies[i].ID = fmt.Sprintf("%03d", i)
	}
	enginetest.Remember(t, e, copies...)
	wantFacts(t, e, memory.FactQuery{}, "I live in Tartu.")
}

func TestSleepKeepsItsSizesTrue(t *testing.T) {
	e := awakeSam(t, enginetest.Config(t))
	for round, between := range []func(){
		func() {},
		func() {},
		func() { eraseIDs(t, e, "sam", must(e.Summaries(t.Context(), sam))(t).Items[0].ID) },
		func() { must(e.Undo(t.Context(), sam))(t) },
		func() {},
		func() { eraseIDs(t, e, "sam", "garden2") },
	} {
		between()
		more := samsSpring()[2+round:]
		for i := range more {
			more[i].ID, more[i].Text = "", fmt.Sprint(more[i].Text, " That was week ", round, ".")
		}
		enginetest.Remember(t, e, more...)
		before := userStats(t, e, "sam").ActiveChars
		report := sleepAt(t, e, spring.AddDate(0, 2*round, 0))
		if after := userStats(t, e, "sam").ActiveChars; report.CharsBefore != before || report.CharsAfter != after {
			t.Errorf("round %d reports %d and %d characters, want %d and %d", round, report.CharsBefore, report.CharsAfter, before, after)
		}
	}
}

// walksAll matches a step of a query plan that reads all of a user's rows in a table that has one for each message.
var walksAll = regexp.MustCompile(`^(SCAN|SEARCH) (messages|m|importance|encodings|fades|changes|claims|c|claim_links|edges|archive|reinforcements|n)( USING .*(KEY|_1|_due|_seq|_session|_target) \(user_id=\?( AND due>\?| AND key<\?)?\))?$`)

func TestWritingSleepingAndErasingWalkNoWholeHistory(t *testing.T) {
	cfg := enginetest.Embedded(t)
	e := awakeSam(t, cfg)
	sleepAt(t, e, yearOn)

	noting, wantNoWalk := watchWalks(t, cfg)
	write := func(ctx context.Context, text string) {
		must(enginetest.Open(t, cfg).Remember(ctx, memory.Message{User: "sam", Text: text, Time: spring.Add(time.Hour)}))(t)
	}
	write(noting, "I have moved to Ghent.")
	write(noting, "I watered the tomato seedlings in the garden beds again.")
	must(e.Consolidate(noting, memory.SleepRequest{User: "sam", Now: yearOn.AddDate(0, 1, 0)}))(t)
	// Forget also reads the user's text for copies, before it writes.
	for _, id := range []string{"home", "garden2", "reply"} {
		must(e.Erase(noting, memory.Item{User: "sam", ID: id}))(t)
	}
	wantNoWalk()
}

func TestChangingAFactOrAProcedureReadsNoHistoryThatIsLoaded(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	cfg := enginetest.Embedded(t)
	cfg.Reader, cfg.Webhooks = "plain", engine.Webhooks{URLs: []string{receiver.URL}, Secret: "shared secret"}
	e := enginetest.Open(t, cfg)
	defer e.Close()
	enginetest.Remember(t, e, stated(1, "I live in Tartu."), stated(1, "Steps to deploy:\n1. Run the tests\n2. Build the image\n3. Push the image"))
	wantFacts(t, e, memory.FactQuery{}, "I live in Tartu.")
	procedures := must(e.Procedures(t.Context(), memory.ProcedureQuery{User: "u"}))(t).Items
	if len(procedures) != 1 {
		t.Fatalf("procedures = %+v", procedures)
	}

	noting, wantNoWalk := watchWalks(t, cfg)
	must(e.Remember(noting, stated(2, "I live in Riga.")))(t)
	inRecord(t, cfg, func(tx *sqldb.Tx) error {
		told, err := sqldb.Exists(tx, `SELECT 1 FROM deliveries WHERE body LIKE '%fact.replaced%'`)
		if !told {
			t.Error("the replacement was not told")
		}
		return err
	})
	riga := must(e.Message(t.Context(), memory.Item{User: "u", ID: "I live in Riga."}))(t)
	must(e.EraseAll(noting, []memory.Item{{User: "u", ID: riga.Ref + ".0"}, {User: "u", ID: procedures[0].ID}}))(t)
	wantNoWalk()
	wantFacts(t, e, memory.FactQuery{}, "I live in Tartu.")
}

// watchWalks returns a context, and a check that no statement under it has read a whole history.
func watchWalks(t *testing.T, cfg engine.Config) (context.Context, func()) {
	var mu sync.Mutex
	var queries []string
	noting := sqldb.WithFault(t.Context(), func(query string) error {
		mu.Lock()
		defer mu.Unlock()
		queries = append(queries, query)
		return nil
	})
	return noting, func() {
		inRecord(t, cfg, func(tx *sqldb.Tx) error {
			for _, query := range slices.Compact(slices.Sorted(slices.Values(queries))) {
				err := tx.Each(`EXPLAIN QUERY PLAN `+query, make([]any, strings.Count(query, "?")), sqldb.Four(func(_, _, _ int, step string) {
					if walksAll.MatchString(step) {
						t.Errorf("%s, in\n%s", step, query)
					}
				}))
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
}
