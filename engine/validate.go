package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/memory"
)

// MaxTextBytes is the size limit of a message's text, and of a query's.
const MaxTextBytes = 1 << 20

const (
	maxNameBytes     = 1024
	maxLabelBytes    = 4096
	maxTags          = 64
	maxMetadataBytes = 64 << 10
	maxPageSize      = 1000
	maxEvidence      = 1000
	maxBlockChars    = 1_000_000
)

func invalid(field, format string, args ...any) error {
	return memory.Errorf(memory.ErrInvalid, field, format, args...)
}

func checkText(field, s string, required bool, limit int) error {
	switch {
	case required && strings.TrimSpace(s) == "":
		return invalid(field, "it is blank; give one")
	case len(s) > limit:
		return memory.Errorf(memory.ErrTooLarge, field, "it has %d bytes, over the limit of %d; shorten or split it", len(s), limit)
	case !utf8.ValidString(s):
		return invalid(field, "it is not valid UTF-8; convert it first")
	}
	return nil
}

func checkName(field, s string, required bool) error {
	return checkText(field, s, required, maxNameBytes)
}

func checkTags(tags []string) error {
	if len(tags) > maxTags {
		return memory.Errorf(memory.ErrTooLarge, "tags", "there are %d, over the limit of %d; use fewer", len(tags), maxTags)
	}
	for _, tag := range tags {
		if err := checkName("tags", tag, true); err != nil {
			return err
		}
	}
	return nil
}

func checkMetadata(metadata map[string]any) error {
	if len(metadata) == 0 {
		return nil
	}
	b, err := json.Marshal(metadata)
	if err != nil {
		return invalid("metadata", "it cannot be written as JSON: %v", err)
	}
	return checkText("metadata", string(b), false, maxMetadataBytes)
}

// checkTime refuses a time that RFC 3339 cannot write back.
func checkTime(field string, t time.Time) error {
	if _, err := t.MarshalText(); err != nil {
		return invalid(field, "its year or offset is out of range; check its unit")
	}
	return nil
}

// checkChoice accepts a blank value, or one of choices.
func checkChoice[T ~string](field string, value T, choices ...T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return invalid(field, "%.40q is unknown; use one of %s", value, strings.Join(names, ", "))
}

func checkRange(field string, n, limit int) error {
	if n < 0 || n > limit {
		return invalid(field, "it is %d; give 1 to %d, or leave it out", n, limit)
	}
	return nil
}

func checkRole(role memory.Role) error {
	return checkChoice("role", role, memory.RoleUser, memory.RoleAssistant, memory.RoleTool, memory.RoleSystem)
}

// Validate returns the error that [Engine.Ingest] would give for m's own fields.
func Validate(m memory.Message) error {
	return cmp.Or(
		checkName("user", m.User, true),
		checkText("text", m.Text, true, MaxTextBytes),
		checkName("id", m.ID, false),
		checkName("session", m.Session, false),
		checkRole(m.Role),
		checkName("speaker", m.Speaker, false),
		checkTime("time", m.Time),
		checkName("project", m.Project, false),
		checkTags(m.Tags),
		checkText("action", m.Action, false, maxLabelBytes),
		checkText("outcome", m.Outcome, false, maxLabelBytes),
		checkMetadata(m.Metadata),
		checkChoice("origin", m.Origin, memory.OriginNote, memory.OriginManual),
	)
}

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

// within puts a field error inside a larger request, as in messages[2].text.
func within(err error, path string) error {
	if field, ok := errors.AsType[*memory.FieldError](err); ok {
		return &memory.FieldError{Kind: field.Kind, Field: path + "." + field.Field, Reason: field.Reason}
	}
	return err
}
