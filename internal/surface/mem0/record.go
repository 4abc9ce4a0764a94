package mem0

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

// The kinds of entity that a memory can belong to. Each has a field, kind + "_id".
const (
	kindUser  = "user"
	kindAgent = "agent"
	kindApp   = "app"
	kindRun   = "run"
)

func kinds() []string { return []string{kindUser, kindAgent, kindApp, kindRun} }

// A name is an entity's id. Programs often pass a number.
type name string

func (n *name) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(n)) == nil {
		return nil
	}
	return json.Unmarshal(data, (*json.Number)(n))
}

// owners are the entities that a memory belongs to.
type owners struct {
	User  name `json:"user_id,omitempty"`
	Agent name `json:"agent_id,omitempty"`
	App   name `json:"app_id,omitempty"`
	Run   name `json:"run_id,omitempty"`
}

func (o *owners) of(kind string) *name {
	switch kind {
	case kindUser:
		return &o.User
	case kindAgent:
		return &o.Agent
	case kindApp:
		return &o.App
	case kindRun:
		return &o.Run
	}
	return nil
}

// standIn is the remrag user who keeps memories that have no user_id.
func (o owners) standIn() string {
	switch {
	case o.Agent != "":
		return kindAgent + ":" + string(o.Agent)
	case o.App != "":
		return kindApp + ":" + string(o.App)
	case o.Run != "":
		return kindRun + ":" + string(o.Run)
	}
	return ""
}

// message returns an empty message of these owners. The run is its session, and
// the agent and app are tags.
func (o owners) message() memory.Message {
	m := memory.Message{User: cmp.Or(string(o.User), o.standIn()), Session: string(o.Run)}
	if o.Agent != "" {
		m.Tags = append(m.Tags, kindAgent+":"+string(o.Agent))
	}
	if o.App != "" {
		m.Tags = append(m.Tags, kindApp+":"+string(o.App))
	}
	return m
}

// A record is a message as mem0's clients know it.
type record struct {
	ID     string `json:"id"`
	Memory string `json:"memory"`
	owners
	Role       memory.Role    `json:"role"`
	Metadata   map[string]any `json:"metadata"`
	Categories []string       `json:"categories"`
	CreatedAt  time.Time      `json:"created_at"`
	UpdatedAt  time.Time      `json:"updated_at"`
	Expiry     string         `json:"expiration_date,omitempty"`
	Score      float64        `json:"score,omitempty"`
	Outdated   bool           `json:"outdated,omitempty"`
	Event      string         `json:"event,omitempty"`
	Rule       bool           `json:"rule,omitempty"`

	// source is the caller's id of the message. passing says that it is a turn that seemed to tell nothing.
	source  string
	passing bool
}

func recordOf(e memory.Episode) record {
	r := record{ID: e.Ref, Memory: e.Text, Role: e.Role, source: e.ID, Metadata: withExpiry(e.Metadata, ""), Categories: []string{}, CreatedAt: e.Time, UpdatedAt: e.Time}
	if e.Version > 1 {
		r.UpdatedAt = e.Updated
	}
	r.passing, _ = e.Metadata[passingKey].(bool)
	r.Expiry, _ = e.Metadata[expiryKey].(string)
	r.Run = name(e.Session)
	for _, tag := range e.Tags {
		switch kind, id, _ := strings.Cut(tag, ":"); {
		case kind == kindAgent && id != "":
			r.Agent = name(id)
		case kind == kindApp && id != "":
			r.App = name(id)
		default:
			r.Categories = append(r.Categories, tag)
		}
	}
	if e.User != r.standIn() {
		r.User = name(e.User)
	}
	return r
}

// onlyFields returns records with their ids and the named fields, or whole if none is named.
func onlyFields(records []record, fields []string) (any, error) {
	if len(fields) == 0 {
		return records, nil
	}
	var trimmed []map[string]json.RawMessage
	data, err := json.Marshal(records)
	if err == nil {
		err = json.Unmarshal(data, &trimmed)
	}
	for _, r := range trimmed {
		maps.DeleteFunc(r, func(field string, _ json.RawMessage) bool { return field != "id" && !slices.Contains(fields, field) })
	}
	return trimmed, err
}

// A moment is a time, given as Unix seconds or in writing.
type moment struct{ time.Time }

func (m *moment) UnmarshalJSON(data []byte) (err error) {
	var written string
	if string(data) == "null" {
		return nil
	}
	if json.Unmarshal(data, &written) == nil {
		m.Time, err = wire.ParseTime(written, time.UTC)
		return err
	}
	const year10000 = 253_402_300_800
	var seconds float64
	if json.Unmarshal(data, &seconds) != nil || math.Abs(seconds) >= year10000 {
		return errors.New("want Unix seconds, not milliseconds, or a time such as 2025-03-01T09:30:00Z")
	}
	m.Time = valid.Given(time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC())
	return nil
}
