package graphmem_test

import (
	"testing"

	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/memory"
)

// facts holds the claims of marked messages. The one with the value closed no longer holds, and may be hidden.
type facts struct {
	marked []string
	closed string
	hidden bool
}

func (f facts) EachClaim(key memory.Key, fn func(claims.Claim, bool)) {
	_, claimed := sourceOf(int(key), f.marked[key-1])
	for _, c := range claimed {
		fn(c.Claim, c.Value != f.closed)
	}
}

func (f facts) EachHidden(fn func(claims.Claim, memory.Key, memory.Key)) {
	for key := memory.Key(1); f.hidden && int(key) <= len(f.marked); key++ {
		f.EachClaim(key, func(c claims.Claim, holds bool) {
			if !holds {
				fn(c, key, memory.Key(len(f.marked)))
			}
		})
	}
}

func TestStanding(t *testing.T) {
	marked := []string{
		"{{home: my ((sister @@Ilse@@)) lives in [[@@Porto@@]]}}",
		"{{partner: my [[wife]] is [[@@Ana@@]]}}. {{pet: we have a [[beagle]]}}",
		"is @@Porto@@ nice?",
	}
	for _, c := range []struct {
		facts
		centre, want string
	}{
		{facts{closed: "Porto"}, "Ilse", "user -sister- ilse[1]"},
		{facts{closed: "Porto"}, "Porto", "user -mentions- porto[3 1]"},
		{facts{closed: "wife is Ana"}, "", "user -pet- beagle[2]|user -sister- ilse[1]|ilse -home- porto[1]"},
		{facts{closed: "Porto", hidden: true}, "Porto", ""},
		{facts{closed: "Porto", hidden: true}, "Ilse", ""},
	} {
		c.marked = marked
		if got := pieceOf(t, graphmem.NewStanding(c.facts).Reader(graphOf(t, marked...)), c.centre, 100); got != c.want {
			t.Errorf("without %q, around %q are %s; want %s", c.closed, c.centre, got, c.want)
		}
	}
}
