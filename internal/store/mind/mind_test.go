package mind_test

import (
	"slices"
	"testing"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/sqldb/sqltest"
)

func TestTheLeastRecentlyUsedMindsGiveWayByWeight(t *testing.T) {
	const mb = 1 << 20
	db := sqltest.Open(t)
	sizes := map[string]int{"ana": 4 * mb, "ben": 4 * mb, "cy": 4 * mb, "huge": 50 * mb}
	users := map[string]journal.User{}
	for name := range sizes {
		sqltest.Write(t, db, func(tx *sqldb.Tx) error {
			w, err := journal.BeginNamed(tx, "", name)
			if err == nil {
				users[name] = w.User
			}
			return err
		})
	}
	var loaded []string
	part := &mind.Part[int]{
		CatchUp: func(size *int, _ *sqldb.Tx, d journal.Delta) error {
			*size, loaded = sizes[d.User.Name], append(loaded, d.User.Name)
			return nil
		},
		Bytes: func(size *int) int { return *size },
	}
	cache := mind.NewCache(db, 10*mb)
	check := func(why string, asked []string, want ...string) {
		t.Helper()
		loaded = nil
		for _, name := range asked {
			m, err := cache.Hold(t.Context(), users[name], part)
			if err != nil {
				t.Fatal(err)
			}
			m.Release()
		}
		if !slices.Equal(loaded, want) {
			t.Errorf("%s: loaded %q, want %q", why, loaded, want)
		}
	}
	check("two fit", []string{"ana", "ben", "ana"}, "ana", "ben")
	check("a third evicts the older", []string{"cy", "ana", "ben"}, "cy", "ben")
	check("the latest stays even if too large", []string{"huge", "huge"}, "huge")
	check("but alone", []string{"ben"}, "ben")
	cache.Drop(users["ben"].ID)
	check("a dropped one loads again", []string{"ben"}, "ben")
}
