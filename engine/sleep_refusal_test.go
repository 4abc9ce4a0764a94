package engine_test

import (
	"strings"
	"testing"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/sqldb/sqltest"
	"github.com/rem-rag/remrag/internal/testkit/enginetest"
	"github.com/rem-rag/remrag/memory"
)

func TestASleepThatWouldBreakItsContractChangesNothing(t *testing.T) {
	for breach, damage := range map[string]string{
		"would be empty":              `UPDATE summaries SET title = ''`,
		"with no copy in the archive": `CREATE TRIGGER lose AFTER INSERT ON staged BEGIN DELETE FROM archive WHERE key = NEW.key AND NEW.fades = 1; END`,
	} {
		t.Run(breach, func(t *testing.T) {
			dir := t.TempDir()
			e := awakeSam(t, engine.Config{Dir: dir})
			sleepAt(t, e, spring.AddDate(0, 0, 14))
			enginetest.Remember(t, e,
				memory.Message{User: "sam", Text: "I weeded the garden beds around the tomato seedlings.", Time: spring.AddDate(0, 0, 15)},
				memory.Message{User: "sam", Text: "Ok, thanks, sounds good.", Time: spring.AddDate(0, 0, 16)})
			db := must(sqldb.OpenSQLite(t.Context(), dir))(t)
			defer db.Close()
			sqltest.Write(t, db, func(tx *sqldb.Tx) error { return tx.Exec(damage) })

			before := samsMind(t, e)
			report := must(e.Consolidate(t.Context(), memory.SleepRequest{User: "sam", Now: yearOn}))(t)
			if report.Contract.OK || !strings.Contains(strings.Join(report.Contract.Broken, "\n"), breach) {
				t.Fatalf("the contract is %+v", report.Contract)
			}
			wantSameMind(t, "after a refused sleep", before, samsMind(t, e))
			if kept := must(e.Sleeps(t.Context(), sam))(t).Items[0]; kept.ID != report.ID || kept.Contract.OK {
				t.Errorf("the latest report is %+v", kept)
			}
		})
	}
}
