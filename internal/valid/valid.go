// Package valid checks the fields of requests and of imported records. Each
// error names its field, and says how to mend it.
package valid

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// The size limits of a message's text, of a fact entered by hand, and of a label such as a goal.
const (
	MaxTextBytes  = 1 << 20
	MaxFactBytes  = 2000
	MaxLabelBytes = 4096
)

// The limits of a query's evidence, and of its block.
const (
	MaxEvidence   = 1000
	MaxBlockChars = 1_000_000
)

const (
	maxNameBytes     = 1024
	maxTags          = 64
	maxMetadataBytes = 64 << 10
)

// Errorf returns a [memory.ErrInvalid] that blames a field.
func Errorf(field, format string, args ...any) error {
	return memory.Errorf(memory.ErrInvalid, field, format, args...)
}

// Text checks that s is UTF-8 of at most limit bytes.
func Text(field, s string, required bool, limit int) error {
	switch {
	case required && strings.TrimSpace(s) == "":
		return Errorf(field, "it is blank; give one")
	case len(s) > limit:
		return memory.Errorf(memory.ErrTooLarge, field, "it has %d bytes, over the limit of %d; shorten or split it", len(s), limit)
	case !utf8.ValidString(s):
		return Errorf(field, "it is not valid UTF-8; convert it first")
	}
	return nil
}

// Name is [Text] for an id, or the name of a user, session or project.
func Name(field, s string, required bool) error {
	return Text(field, s, required, maxNameBytes)
}

// Tags checks the number of tags, and each as a name.
func Tags(tags []string) error {
	if len(tags) > maxTags {
		return memory.Errorf(memory.ErrTooLarge, "tags", "there are %d, over the limit of %d; use fewer", len(tags), maxTags)
	}
	return each.Try(tags, func(tag string) error { return Name("tags", tag, true) })
}

func checkMetadata(metadata map[string]any) error {
	if len(metadata) == 0 {
		return nil
	}
	b, err := json.Marshal(metadata)
	if err != nil {
		return Errorf("metadata", "it cannot be written as JSON: %v", err)
	}
	return Text("metadata", string(b), false, maxMetadataBytes)
}

// Time accepts the zero time, which stands for none, and any that can be
// written back both at its own offset and in UTC.
func Time(field string, t time.Time) error {
	if !t.IsZero() && (t.Before(time.Time{}.AddDate(0, 0, 1)) || t.UTC().Year() > 9999) {
		return errTimeRange(field)
	}
	return TimeBound(field, t)
}

// TimeBound is [Time] for an end of a range, which is only compared, and so may lie just outside.
func TimeBound(field string, t time.Time) error {
	if _, err := t.MarshalText(); err != nil {
		return errTimeRange(field)
	}
	return nil
}

func errTimeRange(field string) error {
	return Errorf(field, "it is out of range; give a time from 0001-01-02 to 9999-12-31 in UTC, or leave it out")
}

// Writable returns t, or the nearest time that RFC 3339 can write. One that is worked
// out from a valid time may lie beyond, and so may one that an earlier release stored.
func Writable(t time.Time) time.Time {
	if t.Year() > 9999 {
		return time.Date(9999, 12, 31, 23, 59, 59, 0, t.Location())
	}
	if t.Year() < 0 {
		return time.Date(0, 1, 1, 0, 0, 0, 0, t.Location())
	}
	return t
}

// Given returns a time that someone wrote out. If that is the zero time it is moved by
// a nanosecond, so that [Time] refuses it instead of taking it to be left out.
func Given(t time.Time) time.Time {
	if t.IsZero() {
		return t.Add(time.Nanosecond)
	}
	return t
}

// Choice accepts a blank value, or one of choices.
func Choice[T ~string](field string, value T, choices ...T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	names := each.Map(choices, func(choice T) string { return string(choice) })
	return Errorf(field, "%.40q is unknown; use one of %s", value, strings.Join(names, ", "))
}

// Range accepts 0 to limit.
func Range(field string, n, limit int) error {
	if n < 0 || n > limit {
		return Errorf(field, "it is %d; give 1 to %d, or leave it out", n, limit)
	}
	return nil
}

// Role accepts a blank role, or a known one.
func Role(role memory.Role) error {
	return Choice("role", role, memory.RoleUser, memory.RoleAssistant, memory.RoleTool, memory.RoleSystem)
}

// Message checks all of a message's own fields.
func Message(m memory.Message) error {
	return cmp.Or(
		Name("user", m.User, true),
		Text("text", m.Text, !m.Ephemeral, MaxTextBytes),
		Name("id", m.ID, false),
		Name("session", m.Session, false),
		Role(m.Role),
		Name("speaker", m.Speaker, false),
		Time("time", m.Time),
		Name("project", m.Project, false),
		Tags(m.Tags),
		Text("action", m.Action, false, MaxLabelBytes),
		Text("outcome", m.Outcome, false, MaxLabelBytes),
		checkMetadata(m.Metadata),
		Choice("origin", m.Origin, memory.OriginNote, memory.OriginManual),
	)
}

// Within puts a field error inside a larger request, as in messages[2].text.
func Within(err error, path string) error {
	if field, ok := errors.AsType[*memory.FieldError](err); ok {
		return &memory.FieldError{Kind: field.Kind, Field: path + "." + field.Field, Reason: field.Reason}
	}
	return err
}

// NotFound gives a bare [memory.ErrNotFound] the kind and id that were asked for.
func NotFound(err error, kind, id string) error {
	if _, hasField := errors.AsType[*memory.FieldError](err); hasField || !errors.Is(err, memory.ErrNotFound) {
		return err
	}
	return memory.Errorf(memory.ErrNotFound, "id", "this user has no %s %.80q; check the id and the user", kind, id)
}
