package engine

import (
	"cmp"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// MaxTextBytes is the size limit of a message's text, and of a query's.
const MaxTextBytes = valid.MaxTextBytes

const (
	maxLabelBytes = valid.MaxLabelBytes
	maxPageSize   = 1000
	maxEvidence   = 1000
	maxBlockChars = 1_000_000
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
		checkRange("k", q.K, maxEvidence),
		checkRange("max_chars", q.MaxChars, maxBlockChars),
		checkRange("max_tokens", q.MaxTokens, maxBlockChars),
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
