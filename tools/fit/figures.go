package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/rem-rag/remrag/internal/text"
	"github.com/rem-rag/remrag/memory"
)

const depth = 10

// figures sums recall@10, the reciprocal rank, and the share of the evidence in the block.
type figures struct {
	recall, reciprocal, inBlock float64
	questions                   int
}

func (f figures) plus(g figures) figures {
	return figures{f.recall + g.recall, f.reciprocal + g.reciprocal, f.inBlock + g.inBlock, f.questions + g.questions}
}

func (f figures) String() string {
	n := float64(f.questions) / 100
	return fmt.Sprintf("recall@10 %5.1f  mrr %5.1f  in_block %5.1f", f.recall/n, f.reciprocal/n, f.inBlock/n)
}

func judge(q *question, answer memory.Answer) figures {
	var ranked []string
	for _, e := range answer.Evidence {
		for _, id := range e.Sources {
			if len(ranked) < depth && !slices.Contains(ranked, id) {
				ranked = append(ranked, id)
			}
		}
	}
	f, block, share := figures{questions: 1}, plainWords(answer.Prompt), 1/float64(len(q.Evidence))
	for _, id := range q.Evidence {
		if i := slices.Index(ranked, id); i >= 0 {
			f.recall += share
			f.reciprocal = max(f.reciprocal, 1/float64(i+1))
		}
		if quotes(block, q.set.textOf[[2]string{q.User, id}], q.Answer) {
			f.inBlock += share
		}
	}
	return f
}

// quotes reports whether block holds whole sentences of a message that make
// twelve words or half of it, or the one with the answer.
func quotes(block, message, answer string) bool {
	words := 0
	for _, span := range text.Sentences(message) {
		if sentence := plainWords(message[span.Start:span.End]); strings.Contains(block, sentence) {
			if len(answer) > 3 && strings.Contains(sentence, plainWords(answer)) {
				return true
			}
			words += len(strings.Fields(sentence))
		}
	}
	return words >= 12 || words > 0 && 2*words >= len(strings.Fields(plainWords(message)))
}

func plainWords(s string) string {
	words := strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
	return " " + strings.Join(words, " ") + " "
}

// A table holds figures by set, and by set and kind of question.
type table map[string]figures

func (t table) add(q *question, f figures, byKind bool) {
	t[q.set.name] = t[q.set.name].plus(f)
	if byKind {
		name := q.set.name + "/" + q.Kind
		t[name] = t[name].plus(f)
	}
}

func printTables(w io.Writer, title string, fitted, heldOut table) {
	fmt.Fprintf(w, "%-42s %-44s %s\n", title, "fitted on all users", "each user held out")
	for _, name := range slices.Sorted(maps.Keys(fitted)) {
		fmt.Fprintf(w, "  %-40s %-44s %s\n", name, fitted[name], heldOut[name])
	}
}
