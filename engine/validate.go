package engine

import (
	"cmp"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// MaxTextBytes is the size limit of a message's text, and of a query's.
const MaxTextBytes = valid.MaxTextBytes

const maxPageSize = 1000

// Validate returns the error that [Engine.Ingest] would give for m's own fields.
func Validate(m memory.Message) error { return valid.Message(m) }

func validateQuery(q memory.Query) error {
	return cmp.Or(
		each.Try(q.Without, func(signal memory.Signal) error {
			return valid.Choice("without", signal, memory.SignalVectors, memory.SignalKeywords, memory.SignalGraph,
				memory.SignalFacts, memory.SignalImportance, memory.SignalArchive)
		}),
		valid.Text("text", q.Text, true, MaxTextBytes),
		valid.Name("session", q.Session, false),
		valid.Range("k", q.K, valid.MaxEvidence),
		valid.Range("max_chars", q.MaxChars, valid.MaxBlockChars),
		valid.Range("max_tokens", q.MaxTokens, valid.MaxBlockChars),
		valid.Time("now", q.Now),
		valid.Time("as_of", q.AsOf),
		valid.Name("project", q.Project, false),
		valid.Tags(q.Tags),
		valid.Choice("effort", q.Effort, memory.EffortFast, memory.EffortDeep),
	)
}

func pageSize(p memory.Paging) (int, error) {
	return cmp.Or(p.Limit, 100), valid.Range("limit", p.Limit, maxPageSize)
}

func validateSearch(s memory.Search) error {
	switch {
	case !s.From.IsZero() && !s.To.IsZero() && !s.From.Before(s.To):
		return valid.Errorf("to", "it is not after from; to is the first moment that is left out, so for one day give the next")
	case s.Layer == memory.LayerWorking && s.Session == "":
		return valid.Errorf("session", "it is blank, and working memory belongs to a session; give one")
	case s.Layer == memory.LayerProcedural && strings.TrimSpace(s.Text) == "":
		return valid.Errorf("text", "it is blank, and procedures are searched by text; give some, or list the procedures")
	case s.Regexp && s.Pattern == "":
		return valid.Errorf("pattern", "it is blank, but regexp is set; give the expression as pattern")
	}
	return cmp.Or(
		valid.Text("text", s.Text, false, MaxTextBytes),
		valid.Name("entity", s.Entity, false),
		valid.Name("edge", s.Edge, false),
		valid.Time("from", s.From),
		valid.Time("to", s.To),
		valid.Tags(s.Tags),
		valid.Choice("layer", s.Layer, memory.LayerWorking, memory.LayerEpisodic, memory.LayerSemantic, memory.LayerProcedural, memory.LayerGraph),
		valid.Name("pattern", s.Pattern, false),
		valid.Name("session", s.Session, false),
		valid.Name("project", s.Project, false),
		valid.Time("as_of", s.AsOf),
		valid.Time("now", s.Now),
		valid.Range("limit", s.Limit, maxPageSize),
	)
}
