package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

var timeNames = []string{"time", "timestamp", "createdat", "createtime", "datetime", "created", "sentat", "date", "ts"}

// fieldsByName gives, for each folded name that people use, the message's field
// and the name's rank among that field's.
var fieldsByName = sync.OnceValue(func() map[string]rankedField {
	byName := map[string]rankedField{}
	for field, names := range map[string][]string{
		"text":      {"text", "content", "message", "messagetext", "body", "memory", "note", "notes", "msg", "utterance", "comment"},
		"user":      {"user", "userid"},
		"id":        {"id", "messageid", "uuid"},
		"session":   {"session", "sessionid", "conversationid", "conversation", "threadid", "thread", "chatid", "runid"},
		"role":      {"role"},
		"speaker":   {"speaker", "sender", "author", "from", "name", "username"},
		"time":      timeNames,
		"project":   {"project"},
		"tags":      {"tags", "tag", "labels", "categories"},
		"action":    {"action"},
		"outcome":   {"outcome"},
		"metadata":  {"metadata"},
		"origin":    {"origin"},
		"ephemeral": {"ephemeral"},
	} {
		for rank, name := range names {
			byName[name] = rankedField{field, rank}
		}
	}
	return byName
})

type rankedField struct {
	field string
	rank  int
}

// assign returns, for each field of a message, the index of the name that
// gives it. The indexes of the other names come second.
func assign(names []string) (fields map[string]int, others []int) {
	fields = map[string]int{}
	known := func(i int) rankedField { return fieldsByName()[fold(names[i])] }
	for i := range names {
		this := known(i)
		holder, taken := fields[this.field]
		switch {
		case this.field == "" || taken && known(holder).rank <= this.rank:
			others = append(others, i)
		case taken:
			fields[this.field], others = i, append(others, holder)
		default:
			fields[this.field] = i
		}
	}
	return fields, others
}

// roleOf reads the names that tools have for the roles.
func roleOf(name string) (memory.Role, bool) {
	switch fold(name) {
	case "user", "human":
		return memory.RoleUser, true
	case "assistant", "ai", "bot", "model", "gpt", "chatgpt":
		return memory.RoleAssistant, true
	case "tool", "function":
		return memory.RoleTool, true
	case "system", "developer":
		return memory.RoleSystem, true
	}
	return memory.Role(name), false
}

// inherit fills in what m leaves to the conversation around it.
func inherit(m, shared memory.Message) memory.Message {
	m.User, m.Session, m.Project = cmp.Or(m.User, shared.User), cmp.Or(m.Session, shared.Session), cmp.Or(m.Project, shared.Project)
	if m.Time.IsZero() {
		m.Time = shared.Time
	}
	return m
}

// set gives a field of m the value that a file spells so.
func (f *file) set(m *memory.Message, field, value string) (err error) {
	switch field {
	case "text":
		m.Text = value
	case "user":
		m.User = value
	case "id":
		m.ID = value
	case "session":
		m.Session = value
	case "role":
		m.Role, _ = roleOf(strings.TrimSpace(value)) // the store refuses an unknown one
	case "speaker":
		m.Speaker = value
	case "time":
		m.Time, err = f.timeOf(field, value)
	case "project":
		m.Project = value
	case "action":
		m.Action = value
	case "outcome":
		m.Outcome = value
	case "origin":
		m.Origin = memory.Origin(strings.ToLower(value))
	case "tags":
		m.Tags, err = tagsOf(value)
	case "metadata":
		m.Metadata, err = metadataOf(value)
	case "ephemeral":
		m.Ephemeral = !slices.Contains([]string{"", "false", "no", "0"}, strings.ToLower(value))
	}
	return err
}

func (f *file) timeOf(field, value string) (time.Time, error) {
	return f.times.read(f.Place, field, value)
}

// tagsOf reads a JSON list, or tags between commas, semicolons or bars.
func tagsOf(value string) (tags []string, err error) {
	if strings.HasPrefix(value, "[") && json.Valid([]byte(value)) {
		if json.Unmarshal([]byte(value), &tags) != nil {
			return nil, valid.Errorf("tags", "want a list of strings")
		}
		return tags, nil
	}
	for tag := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(",;|", r) }) {
		if tag = strings.Trim(tag, ` []"'`); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags, nil
}

func metadataOf(value string) (metadata map[string]any, err error) {
	decoder := json.NewDecoder(strings.NewReader(value))
	decoder.UseNumber() // large integers keep their digits
	if value != "" && decoder.Decode(&metadata) != nil {
		return nil, valid.Errorf("metadata", `want a JSON object, such as {"source": "email"}`)
	}
	return metadata, nil
}

// fieldsOf reads all of an object's fields but its text, which it returns as
// it is. It notes those that it has no use for, unless they are among expected.
func (f *file) fieldsOf(o object, expected ...string) (m memory.Message, text json.RawMessage, err error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(o)), func(name string) bool { return string(o[name]) == "null" })
	fields, others := assign(names)
	for _, i := range others {
		if !slices.Contains(expected, fold(names[i])) {
			f.ignore(names[i])
		}
	}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		raw := o[names[fields[field]]]
		value, isScalar := scalar(raw)
		switch {
		case field == "text":
			text = raw
			continue
		case isScalar:
		case field == "tags" || field == "metadata" || field == "ephemeral":
			value = string(raw)
		default:
			return m, nil, valid.Errorf(field, "want a string, got %s", kindOf(raw))
		}
		if err := f.set(&m, field, value); err != nil {
			return m, nil, err
		}
	}
	return withSender(m), text, nil
}

// withSender moves a sender such as "assistant" from the speaker to the role.
func withSender(m memory.Message) memory.Message {
	if role, isRole := roleOf(m.Speaker); isRole && m.Role == "" {
		m.Role, m.Speaker = role, ""
	}
	return m
}

func kindOf(raw json.RawMessage) string {
	switch {
	case begins(raw, '{'):
		return "an object"
	case begins(raw, '['):
		return "a list"
	case bytes.ContainsAny(raw[:1], "tf"):
		return string(raw)
	}
	return "a number"
}

// readMessage reads a message in our own shape.
func (f *file) readMessage(o object, shared memory.Message) error {
	f.recognize(formatMessages)
	if err := f.endChat(); err != nil {
		return err
	}
	m, text, err := f.fieldsOf(o)
	if err != nil {
		return err
	}
	if text != nil && !begins(text, '"') {
		return valid.Errorf("text", "want a string, got %s", kindOf(text))
	}
	m.Text, _ = scalar(text)
	return f.add(f.Place, inherit(m, shared), Refuse)
}
