// Package retrieval ranks one user's memories against a query and packs the
// best of them into a block for a prompt.
//
// A [Retriever] asks each layer what it knows of a query, and puts that in a
// [Request]. An [Index], which holds the texts and their keyword postings, then
// ranks and packs. It reads no store and runs no model, so it can be used alone.
package retrieval

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/model/rank"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// SimilarPassages is how many passages [Request.Similar] should hold. The
// weights are fitted to lists of this length.
const SimilarPassages = 256

// A Request is a query with what the other layers know about it. Only Query is
// required. Keys that are not in the index, or that the query's filter hides,
// are ignored, and so is any signal named in Query.Without.
type Request struct {
	// Query has its defaults applied. A budget of zero is no limit.
	Query memory.Query
	// Only, unless nil, hides every message that is not in it.
	Only map[memory.Key]bool
	// Similar is the passages nearest to the query, best first. It is empty
	// when there are no vectors.
	Similar []memory.Match
	// Session is the working memory of the session that the query names.
	Session *memory.Session
	// Linked is the memories that the walk of the graph reached.
	Linked []Link
	// Rules is every rule in force.
	Rules []Rule
	// Procedures is the procedures that bear on the query, best first.
	Procedures []Procedure
	// Standing returns the sentences of a message that are, or were, facts.
	// It is called a few hundred times a query.
	Standing func(memory.Key) []Statement
	// Doubted, if set, returns those that hold, each with what may have replaced it.
	Doubted func(memory.Key) []Statement
	// Withhold, if set, returns a text less what its speaker asked to have forgotten.
	Withhold func(key memory.Key, said time.Time, text string) string
	// Strength returns a memory's importance after decay, from 0 to 1.
	Strength func(memory.Key) float64
	// Rerank returns a cross-encoder's logit for each passage. It is used when
	// the query's effort is deep.
	Rerank func(ctx context.Context, query string, passages []string) ([]float32, error)
	// Open returns the original texts of archived messages.
	Open func(ctx context.Context, keys []memory.Key) (map[memory.Key]string, error)
	// Faded returns the faded passages of archived messages, each with its likeness
	// to the query and its span in the original. It is used only beside Open.
	Faded func(ctx context.Context, keys []memory.Key) ([]memory.Match, error)

	// Profile is the facts to lead the block with, the most important first.
	Profile []semantic.Trait

	// understood is the query as a model read it, or else zero. context is the last turns, if it leans on them.
	understood reader.Question
	context    []memory.Episode
	// stating and routines are the messages with a fact of the attributes asked for, and with a routine.
	stating, routines []memory.Key
	// compare returns the cosine of each passage with the query.
	compare func(ctx context.Context, passages []string) ([]float32, error)
	// strength is Strength for a caller who would otherwise look the memory up.
	strength func(*Doc) float64
	trial    rank.Trial
	// work, unless nil, is what the project's coding sessions add.
	work *brief
}

// A Link is a memory that the graph ties to the query.
type Link struct {
	Key   memory.Key
	Score float64 // from 0 to 1
	// Names are the entities that tie it, whose sentences are the ones to quote.
	Names []string
}

// names reports whether said is one of l's names, or a word of one.
func (l Link) names(said string) bool {
	return slices.ContainsFunc(l.Names, func(name string) bool { return name == said || slices.Contains(strings.Fields(name), said) })
}

// A Rule is a sentence that enters the block before anything is ranked.
type Rule struct {
	Key  memory.Key // the message that says it
	Text string
	// Gloss is what a short answer needs beside it to make sense.
	Gloss string
	// Safety rules may take the whole budget. The others share a quarter of it.
	Safety bool
	// Everywhere is set if it holds in every project, whichever its message is of.
	Everywhere bool
	// Inferred is set if it is a rule only on a language model's word.
	Inferred bool
	// Relevance, from 0 to 1, adds to what the ranking makes of the message
	// when not all rules fit.
	Relevance float64
}

// A Statement is a sentence that states a fact.
type Statement semantic.Statement

// In reports whether a sentence makes the statement.
func (s Statement) In(sentence string) bool { return overlaps(sentence, s.Text) }

// A Procedure is a learned sequence of steps.
type Procedure struct {
	ID      string
	Name    string
	Steps   []Step
	Time    time.Time
	Sources []string // callers' message ids
	Score   float64  // how well it fits the query, from 0 to 1
}

// A Step is one action of a procedure.
type Step struct {
	Name     string
	Optional bool
}

// A Result is what a query recalls.
type Result struct {
	Prompt   string
	Evidence []memory.Evidence
	// Trace lacks its ID and Time, which the caller gives it.
	Trace memory.Trace
	// Degraded names the callbacks that failed: "reranker", "archive", "replies". The
	// rest of the result stands without them.
	Degraded []string
}
