package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// mostGenerated bounds the messages that go through the engine. A longer history repeats them in earlier years.
const mostGenerated = 100_000

// generate returns a history in which every tenth message is a statement.
func generate(n int, seed uint64) (*bench.Set, error) {
	set, err := bench.Generate(bench.Plan{Messages: n, Seed: seed})
	random := rand.New(rand.NewPCG(seed, 0))
	for i := 0; err == nil && i < n; i += 10 {
		set.Messages[i].Role, set.Messages[i].Action, set.Messages[i].Text = memory.RoleUser, "", statement(random, variedStatements)
	}
	return set, err
}

// filled returns the store within kept that holds a history of some messages, and makes it if need be.
// No model runs: its vectors are synthetic, and it is read plainly.
func filled(kept store, set *bench.Set, messages int) (store, error) {
	s, partial := kept.in(messages), kept.in("partial")
	if _, err := os.Stat(s.dir); err == nil {
		return s, nil
	}
	if messages%len(set.Messages) != 0 {
		return s, fmt.Errorf("a history of over %d messages must be a multiple of that", mostGenerated)
	}
	err := os.RemoveAll(partial.dir)
	if err == nil && messages == len(set.Messages) {
		err = remember(partial.dir, set.Messages)
	} else if err == nil {
		var first store
		if first, err = filled(kept, set, len(set.Messages)); err == nil {
			err = os.CopyFS(partial.dir, os.DirFS(first.dir))
		}
	}
	if err == nil {
		err = repeat(context.Background(), partial.dir, len(set.Messages), messages)
	}
	if err != nil {
		return s, err
	}
	return s, os.Rename(partial.dir, s.dir)
}

func remember(dir string, messages []memory.Message) (err error) {
	ctx := context.Background()
	e, err := engine.Open(ctx, engine.Config{Dir: dir, Embedder: synthetic{}, Reader: "plain", ShortLived: true, Sleep: engine.Sleep{Every: -1}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	for batch := range slices.Chunk(messages, 1000) {
		if _, err := e.Remember(ctx, batch...); err != nil {
			return err
		}
	}
	return nil
}

// repeat copies the rows of a user's first messages until they have the total.
// It marks all as read by the best reader that there can be, so that no binary reads them again.
func repeat(ctx context.Context, dir string, first, total int) error {
	db, err := sqldb.OpenSQLite(ctx, dir)
	if err != nil {
		return err
	}
	defer db.Close()
	err = db.Write(ctx, func(tx *sqldb.Tx) error { return tx.Exec(`UPDATE readings SET version = ?`, math.MaxInt32) })
	for more := true; more && err == nil; {
		err = journal.StepNamed(ctx, db, "", "u1", func(w *journal.Write) error {
			if more = int(w.User.LastKey) < total; !more {
				return nil
			}
			return copyRows(w, first)
		})
	}
	return err
}

func copyRows(w *journal.Write, first int) error {
	copied := []string{"changes", "messages", "encodings", "readings", "importance", "edges", "task_notes", "claims", "claim_links"}
	shift, years := int(w.User.LastKey), int(w.User.LastKey)/first
	values := map[string]string{
		"key": fmt.Sprint("key + ", shift), "to_key": fmt.Sprint("to_key + ", shift), "seq": fmt.Sprint(w.User.Seq),
		"at": fmt.Sprint("at - ", int64(years)*365*(24*time.Hour).Microseconds()),
	}
	for _, name := range []string{"ref", "id", "session"} {
		values[name] = fmt.Sprintf("'%d' || %s", years, name)
	}
	tables, err := sqldb.Tables(w.Tx)
	for _, t := range tables {
		if err == nil && slices.Contains(copied, t.Name) {
			columns := each.Map(t.Columns, func(f sqldb.Field) string { return cmp.Or(values[f.Name], f.Name) })
			err = w.Exec(`INSERT INTO `+t.Name+` SELECT `+strings.Join(columns, ", ")+` FROM `+t.Name+` WHERE user_id = ? AND key <= ?`, w.User.ID, first)
		}
	}
	if err == nil {
		_, err = w.NewKeys(first)
	}
	return err
}

// synthetic embeds a text as the sum of a random vector for each of its words. It
// takes the local model's name, so that a binary embeds its queries with the real one.
type synthetic struct{}

func (synthetic) Model() string { return embed.LocalModel }

func (synthetic) EmbedDocuments(_ context.Context, texts []string) ([][]float32, error) {
	return each.Map(texts, sumOfWords), nil
}

func (synthetic) EmbedQuery(_ context.Context, query string) ([]float32, error) {
	return sumOfWords(query), nil
}

func sumOfWords(s string) []float32 {
	v := make([]float32, 384)
	text.EachWord(s, func(word []byte) {
		h := fnv.New64a()
		_, _ = h.Write(word) // a hash never fails
		random := rand.NewPCG(h.Sum64(), 0)
		for part := range slices.Chunk(v, 64) {
			for i, bits := 0, random.Uint64(); i < len(part); i, bits = i+1, bits>>1 {
				part[i] += float32(bits&1) - 0.5
			}
		}
	})
	return v
}
