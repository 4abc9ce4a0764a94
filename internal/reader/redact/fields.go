package redact

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/rem-rag/remrag/memory"
)

// Message returns m with its content redacted. m's own slices and maps are not
// changed. The fields that name things (user, id, session and project) must stay
// as they are to be of use, so one that holds a credential is refused.
func (r *Redactor) Message(m memory.Message, counts Counts) (memory.Message, error) {
	for _, f := range [...][2]string{{"user", m.User}, {"id", m.ID}, {"session", m.Session}, {"project", m.Project}} {
		if err := r.Name(f[0], f[1]); err != nil {
			return m, err
		}
	}
	for _, field := range [...]*string{&m.Text, &m.Speaker, &m.Action, &m.Outcome} {
		*field = r.Text(*field, counts)
	}
	m.Tags = r.Texts(m.Tags, counts)
	if len(m.Metadata) == 0 {
		return m, nil
	}
	var err error
	if m.Metadata, err = r.object(m.Metadata, ordinary, 0, counts); err != nil {
		return m, memory.Errorf(memory.ErrInvalid, "metadata", "cannot be written as JSON: %v", err)
	}
	return m, nil
}

// Name refuses a value that identifies something and holds a credential. Long
// numbers pass, since many ids have a card's check digit by chance.
func (r *Redactor) Name(field, value string) error {
	if r == nil {
		return nil
	}
	for i := 0; i < len(value); i++ {
		end := run(value, i, isWord)
		if end == i {
			continue
		}
		if f := standalone(value, i, end); f.kind != "" && f.kind != Card && !isGenericPrefix(value[f.start:]) {
			return memory.Errorf(memory.ErrInvalid, field, "holds what looks like a %s, and would be stored as it is: use a name without the secret", f.kind)
		}
		i = end
	}
	return nil
}

// Texts returns a redacted copy of list.
func (r *Redactor) Texts(list []string, counts Counts) []string {
	list = slices.Clone(list)
	for i := range list {
		list[i] = r.Text(list[i], counts)
	}
	return list
}

func (r *Redactor) object(in map[string]any, under name, depth int, counts Counts) (map[string]any, error) {
	out := make(map[string]any, len(in))
	for _, key := range slices.Sorted(maps.Keys(in)) {
		n := classify(key)
		switch {
		case under == passwordName:
			n = under
		case n == keyName && !credentialName(key):
			n = ordinary
		}
		value, err := r.value(in[key], n, depth+1, counts)
		if err != nil {
			return nil, err
		}
		clean := r.Text(key, counts)
		for _, taken := out[clean]; taken; _, taken = out[clean] {
			clean += "'"
		}
		out[clean] = value
	}
	return out, nil
}

// plainDepth is how deep values are walked before they are put through JSON,
// which finds cycles.
const plainDepth = 32

// value redacts a JSON value whose key has the given name.
func (r *Redactor) value(v any, under name, depth int, counts Counts) (any, error) {
	if depth != plainDepth {
		switch v := v.(type) {
		case nil, bool:
			return v, nil
		case string:
			return r.scalar(v, v, under, counts), nil
		case json.Number:
			return r.scalar(v, v.String(), under, counts), nil
		case float64:
			return r.scalar(v, strconv.FormatFloat(v, 'f', -1, 64), under, counts), nil
		case map[string]any:
			return r.object(v, under, depth, counts)
		case []any:
			out := make([]any, len(v))
			for i := range v {
				var err error
				if out[i], err = r.value(v[i], under, depth+1, counts); err != nil {
					return nil, err
				}
			}
			return out, nil
		}
	}
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var plain any
	if err := decoder.Decode(&plain); err != nil {
		return nil, err
	}
	return r.value(plain, under, depth+1, counts)
}

// scalar returns v itself unless its text holds a secret.
func (r *Redactor) scalar(v any, text string, under name, counts Counts) any {
	switch {
	case r == nil:
	case under == passwordName && !placeholder(text):
		return marker(Password, counts)
	case under == keyName && !placeholder(text) && len(text) >= 8:
		return marker(Token, counts)
	}
	if clean := r.Text(text, counts); clean != text {
		return clean
	}
	return v
}
