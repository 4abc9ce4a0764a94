package embed

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/rem-rag/remrag/internal/model/bert"
	"github.com/rem-rag/remrag/internal/model/bert/subword"
)

func TestBatchesCoverEverySequenceAndStaySmall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var sequences []subword.Sequence
		for _, n := range rapid.SliceOf(rapid.IntRange(2, bert.MaxTokens)).Draw(t, "lengths") {
			sequences = append(sequences, subword.Sequence{IDs: make([]int32, n)})
		}
		for _, size := range batchSizes(sequences, rapid.IntRange(1, 16).Draw(t, "workers")) {
			tokens := 0
			for _, s := range sequences[:size] {
				tokens += len(s.IDs)
			}
			if size == 0 || size > 1 && tokens > 2*bert.BatchTokens {
				t.Fatalf("a batch has %d sequences and %d tokens", size, tokens)
			}
			sequences = sequences[size:]
		}
		if len(sequences) > 0 {
			t.Fatalf("%d sequences are in no batch", len(sequences))
		}
	})
}

func TestOneCoreIsKeptWhileQueriesArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		free := func(c *cores) (n int) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			for ; ; n++ {
				release, err := c.acquire(ctx)
				if err != nil {
					return n
				}
				defer release()
			}
		}
		for total, whileQueried := range map[int]int{1: 1, 2: 1, 8: 7} {
			c := newCores(total)
			before := free(c)
			c.noteQuery()
			during := free(c)
			time.Sleep(queryLull) // on the bubble's clock
			if after := free(c); before != total || during != whileQueried || after != total {
				t.Errorf("of %d cores, documents had %d, then %d after a query, then %d", total, before, during, after)
			}
		}
	})
}
