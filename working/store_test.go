package working_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rem-rag/remrag/internal/store/servers/servertest"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/sqldb/sqltest"
	"github.com/rem-rag/remrag/working"
	"github.com/rem-rag/remrag/working/redis"
)

// A using runs fn on a store, as one step.
type using func(fn func(context.Context, working.Store))

func TestContractOfTheRecord(t *testing.T) {
	contract(t, func(t *testing.T) using {
		db := sqltest.Open(t)
		sqltest.Write(t, db, func(tx *sqldb.Tx) error {
			return tx.Exec(`INSERT INTO users (id, tenant, name) VALUES (1, '', 'a'), (2, '', 'b')`)
		})
		return func(fn func(context.Context, working.Store)) {
			check(t, db.Write(t.Context(), func(tx *sqldb.Tx) error {
				err := tx.Exec(`UPDATE users SET seq = seq + 1 WHERE id = 1`) // as the engine does, which orders writers
				fn(t.Context(), working.InRecord(tx))
				return err
			}))
		}
	})
}

func TestContractOfRedis(t *testing.T) {
	contract(t, func(t *testing.T) using {
		store, err := redis.New(servertest.URL(t, servertest.Redis), servertest.Namespace())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { check(t, store.Close()) })
		return func(fn func(context.Context, working.Store)) { fn(t.Context(), store) }
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func contract(t *testing.T, open func(*testing.T) using) {
	now := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	add := func(text string) func([]byte) ([]byte, error) {
		return func(old []byte) ([]byte, error) { return append(old, text...), nil }
	}
	want := func(t *testing.T, s working.Store, user int64, at time.Time, values map[string]string) {
		t.Helper()
		names, err := s.Sessions(t.Context(), user, at)
		check(t, err)
		for name, value := range values {
			got, err := s.Load(t.Context(), user, name, at)
			check(t, err)
			if string(got) != value || slices.Contains(names, name) != (value != "") {
				t.Errorf("session %q of user %d = %q, among %q; want %q", name, user, got, names, value)
			}
		}
	}

	t.Run("expires by the caller's clock, and a change renews", func(t *testing.T) {
		open(t)(func(ctx context.Context, s working.Store) {
			check(t, s.Update(ctx, 1, "kept", now, time.Minute, add("a")))
			check(t, s.Update(ctx, 1, "left", now, time.Minute, add("a")))
			check(t, s.Update(ctx, 1, "kept", now.Add(time.Second), time.Minute, add("b")))
			want(t, s, 1, now.Add(time.Minute), map[string]string{"kept": "ab", "left": ""})
			check(t, s.Update(ctx, 1, "left", now.Add(time.Minute), time.Minute, add("c")))
			want(t, s, 1, now.Add(time.Minute), map[string]string{"kept": "ab", "left": "c"})
		})
	})
	t.Run("keeps users and odd names apart", func(t *testing.T) {
		open(t)(func(ctx context.Context, s working.Store) {
			values, none := map[string]string{"s": "1", "s\x00": "2", "*": "3", "}:sessions": "4\x00\xff"}, map[string]string{}
			for name, value := range values {
				none[name] = ""
				check(t, s.Update(ctx, 1, name, now, time.Minute, add(value)))
				check(t, s.Update(ctx, 2, name, now, time.Minute, add("other")))
			}
			check(t, s.Drop(ctx, 2))
			want(t, s, 1, now, values)
			want(t, s, 2, now, none)
		})
	})
	t.Run("keeps the value if change fails, and deletes it for nil", func(t *testing.T) {
		open(t)(func(ctx context.Context, s working.Store) {
			refusal := errors.New("no")
			check(t, s.Update(ctx, 1, "s", now, time.Minute, add("a")))
			if err := s.Update(ctx, 1, "s", now, time.Minute, func([]byte) ([]byte, error) { return []byte("b"), refusal }); !errors.Is(err, refusal) {
				t.Errorf("Update = %v, want the error of change", err)
			}
			want(t, s, 1, now, map[string]string{"s": "a"})
			check(t, s.Update(ctx, 1, "s", now, time.Minute, func([]byte) ([]byte, error) { return nil, nil }))
			want(t, s, 1, now, map[string]string{"s": ""})
		})
	})
	t.Run("loses no concurrent change", func(t *testing.T) {
		use := open(t)
		var writers sync.WaitGroup
		for range 12 {
			writers.Go(func() {
				use(func(ctx context.Context, s working.Store) {
					check(t, s.Update(ctx, 1, "s", now, time.Minute, add("x")))
				})
			})
		}
		writers.Wait()
		use(func(_ context.Context, s working.Store) { want(t, s, 1, now, map[string]string{"s": "xxxxxxxxxxxx"}) })
	})
}
