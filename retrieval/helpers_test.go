package retrieval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/memory"
)

var (
	epoch = time.Date(2025, 3, 3, 9, 0, 0, 0, time.UTC)
	now   = epoch.AddDate(1, 0, 0)
)

func onDay(n int) time.Time { return epoch.AddDate(0, 0, n) }

// docsOf numbers messages from 1, with ids m1, m2 and so on. One without a time
// is said a minute after the one before.
func docsOf(messages ...memory.Message) []Doc {
	docs, at := make([]Doc, len(messages)), epoch
	for i, m := range messages {
		m.ID, m.Time = fmt.Sprint("m", i+1), cmp.Or(m.Time, at.Add(time.Minute))
		docs[i].Episode = memory.Episode{Message: m, Key: memory.Key(i + 1), Ref: fmt.Sprint("r", i+1)}
		at = m.Time
	}
	return docs
}

func indexOf(messages ...memory.Message) *Index {
	x := NewIndex()
	x.Put(docsOf(messages...)...)
	return x
}

func notes(texts ...string) []memory.Message {
	messages := make([]memory.Message, len(texts))
	for i, text := range texts {
		messages[i].Text = text
	}
	return messages
}

// ask is a request that is ranked by the built-in weights. Its chances are their
// plain logistic, so that few matches are cut, and a refit does not move the cut.
func ask(text string) Request {
	model := maps.Clone(rank.Default())
	for _, stage := range []rank.Stage{rank.Hybrid, rank.Keywords, rank.Deep} {
		model[stage.Chance()] = forEveryIntent(rank.Values{rank.FirstPass: 1})
	}
	return Request{Query: memory.Query{Text: text, K: 10, MaxChars: 2000, Now: now}, trial: rank.Trial{Model: model}}
}

func forEveryIntent(weights rank.Values) map[rank.Intent]*rank.Values {
	all := map[rank.Intent]*rank.Values{}
	for _, intent := range rank.Intents {
		all[intent] = &weights
	}
	return all
}

func recall(t testing.TB, x *Index, r Request) Result {
	t.Helper()
	result, err := x.Recall(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func sources(r Result) []string {
	var ids []string
	for _, e := range r.Evidence {
		ids = append(ids, e.Sources...)
	}
	return ids
}

func wantSources(t *testing.T, r Result, want ...string) {
	t.Helper()
	if got := sources(r); !slices.Equal(got, want) {
		t.Errorf("sources = %q, want %q", got, want)
	}
}

func wantFirst(t *testing.T, r Result, want string) {
	t.Helper()
	if got := sources(r); len(got) == 0 || got[0] != want {
		t.Errorf("sources = %q, want %s first", got, want)
	}
}

func wantBlock(t *testing.T, r Result, lines ...string) {
	t.Helper()
	if want := "<memory>\n" + strings.Join(lines, "\n") + "\n</memory>"; r.Prompt != want {
		t.Errorf("block:\n%s\nwant:\n%s", r.Prompt, want)
	}
}

func wantQuoted(t *testing.T, r Result, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(r.Prompt, part) {
			t.Errorf("the block lacks %q:\n%s", part, r.Prompt)
		}
	}
}
