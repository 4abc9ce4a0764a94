package engine

import (
	"cmp"
	"strings"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// MaxTextBytes is the size limit of a message's text, and of a query's.
const MaxTextBytes = valid.MaxTextBytes

const (
	maxLabelBytes = valid.MaxLabelBytes
	maxPageSize   = 1000
)

var (
	invalid    = valid.Errorf
	checkText  = valid.Text
	checkName  = valid.Name
	checkTags  = valid.Tags
	checkTime  = valid.Time
	checkRange = valid.Range
	checkRole  = valid.Role
	within     = valid.Within
	named      = valid.NotFound
)

func checkChoice[T ~string](field string, value T, choices ...T) error {
	return valid.Choice(field, value, choices...)
}

// Validate returns the error that [Engine.Ingest] would give for m's own fields.
func Validate(m memory.Message) error { return valid.Message(m) }

func validateQuery(q memory.Query) error {
	for _, signal := range q.Without {
		err := checkChoice("without", signal, memory.SignalVectors, memory.SignalKeywords, memory.SignalGraph,
			memory.SignalFacts, memory.SignalImportance, memory.SignalArchive)
		if err != nil {
			return err
		}
	}
	return cmp.Or(
		checkText("text", q.Text, true, MaxTextBytes),
		checkName("session", q.Session, false),
		checkRange("k", q.K, valid.MaxEvidence),
		checkRange("max_chars", q.MaxChars, valid.MaxBlockChars),
		checkRange("max_tokens", q.MaxTokens, valid.MaxBlockChars),
		checkTime("now", q.Now),
		checkTime("as_of", q.AsOf),
		checkName("project", q.Project, false),
		checkTags(q.Tags),
		checkChoice("effort", q.Effort, memory.EffortFast, memory.EffortDeep),
	)
}

func pageSize(p memory.Paging) (int, error) {
	return cmp.Or(p.Limit, 100), checkRange("limit", p.Limit, maxPageSize)
}

func validateSearch(s memory.Search) error {
	switch {
	case !s.From.IsZero() && !s.To.IsZero() && !s.From.Before(s.To):
		return invalid("to", "it is not after from; to is the first moment that is left out, so for one day give the next")
	case s.Layer == memory.LayerWorking && s.Session == "":
		return invalid("session", "it is blank, and working memory belongs to a session; give one")
	case s.Layer == memory.LayerProcedural && strings.TrimSpace(s.Text) == "":
		return invalid("text", "it is blank, and procedures are searched by text; give some, or list the procedures")
	case s.Regexp && s.Pattern == "":
		return invalid("pattern", "it is blank, but regexp is set; give the expression as pattern")
	}
	return cmp.Or(
		checkText("text", s.Text, false, MaxTextBytes),
		checkName("entity", s.Entity, false),
		checkName("edge", s.Edge, false),
		checkTime("from", s.From),
		checkTime("to", s.To),
		checkTags(s.Tags),
		checkChoice("layer", s.Layer, memory.LayerWorking, memory.LayerEpisodic, memory.LayerSemantic, memory.LayerProcedural, memory.LayerGraph),
		checkName("pattern", s.Pattern, false),
		checkName("session", s.Session, false),
		checkName("project", s.Project, false),
		checkTime("as_of", s.AsOf),
		checkTime("now", s.Now),
		checkRange("limit", s.Limit, maxPageSize),
	)
}
