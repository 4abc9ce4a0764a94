package retrieval

import (
	"math"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/rem-rag/remrag/memory"
	"github.com/tiktoken-go/tokenizer/codec"
)

// A size is a length of text in both of the units that a query can limit.
type size struct{ chars, tokens int }

func (a size) plus(b size) size  { return size{a.chars + b.chars, a.tokens + b.tokens} }
func (a size) minus(b size) size { return size{a.chars - b.chars, a.tokens - b.tokens} }

func (a size) within(limit size) bool { return a.chars <= limit.chars && a.tokens <= limit.tokens }

func (a size) share(fraction float64) size {
	return size{int(float64(a.chars) * fraction), int(float64(a.tokens) * fraction)}
}

func budgetOf(q memory.Query) size {
	budget := size{math.MaxInt32, math.MaxInt32}
	if q.MaxChars > 0 {
		budget.chars = min(q.MaxChars, budget.chars)
	}
	if q.MaxTokens > 0 {
		budget.tokens = min(q.MaxTokens, budget.tokens)
	}
	return budget
}

// tokenizer is OpenAI's o200k_base. Its table is only built for a query that
// has a budget in tokens.
var tokenizer = sync.OnceValue(codec.NewO200kBase)

// A meter measures text. It counts tokens only if they are limited.
type meter struct{ countTokens bool }

func (m meter) measure(s string) size {
	measured := size{chars: utf8.RuneCountInString(s)}
	if m.countTokens {
		var err error
		if measured.tokens, err = tokenizer().Count(strings.ToValidUTF8(s, "?")); err != nil {
			measured.tokens = len(s) // no token is shorter than a byte
		}
	}
	return measured
}
