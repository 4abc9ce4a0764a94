package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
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

func generate(messages int) (*bench.Set, error) {
	if messages > mostGenerated && messages%mostGenerated != 0 {
		return nil, fmt.Errorf("a history of over %d messages must be a multiple of that", mostGenerated)
	}
	return bench.Generate(bench.Plan{Messages: min(messages, mostGenerated), Seed: 1})
}

// fill stores a history of some messages without running a model: its vectors are
// synthetic, and it is read plainly. Filling a store again adds only what it lacks.
func fill(dir string, set *bench.Set, messages int) (err error) {
	ctx := context.Background()
	e, err := engine.Open(ctx, engine.Config{Dir: dir, Embedder: synthetic{}, Reader: "plain", ShortLived: true, Sleep: engine.Sleep{Every: -1}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	stats, err := e.Stats(ctx, memory.Scope{})
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(set.Messages[min(stats.Messages, len(set.Messages)):], 1000) {
		if _, err := e.Remember(ctx, batch...); err != nil {
			return err
		}
	}
	if err := repeat(ctx, dir, len(set.Messages), messages); err != nil {
		return err
	}
	_, err = e.Query(ctx, set.Questions[0].Query()) // it indexes the copies
	return err
}

// repeat copies the rows of a user's first messages until they have the total.
func repeat(ctx context.Context, dir string, first, total int) error {
	db, err := sqldb.OpenSQLite(ctx, dir)
	if err != nil {
		return err
	}
	defer db.Close()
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
