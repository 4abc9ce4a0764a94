package mem0

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/internal/wire"
	"github.com/rem-rag/remrag/memory"
)

type entity struct {
	ID            string    `json:"id"`
	Type          string    `json:"type"`
	Name          string    `json:"name"`
	TotalMemories int       `json:"total_memories"`
	CreatedAt     time.Time `json:"created_at"`
	UpdatedAt     time.Time `json:"updated_at"`
}

// entities lists users, then agents, apps and runs. Unless a page is asked for it
// lists all, since the clients' reset deletes only what the first reply names.
func (c call) entities(ctx context.Context, in paging) (any, error) {
	from, to, err := in.bounds()
	if err != nil {
		return nil, err
	}
	byName := map[[2]string]entity{}
	err = c.walk(ctx, filter{whole: true}, func(_ string, r record) {
		for _, kind := range kinds() {
			id := string(*r.of(kind))
			if id == "" {
				continue
			}
			e := byName[[2]string{kind, id}]
			e.ID, e.Type, e.Name, e.TotalMemories = id, kind, id, e.TotalMemories+1
			if e.TotalMemories == 1 || r.CreatedAt.Before(e.CreatedAt) {
				e.CreatedAt = r.CreatedAt
			}
			if r.UpdatedAt.After(e.UpdatedAt) {
				e.UpdatedAt = r.UpdatedAt
			}
			byName[[2]string{kind, id}] = e
		}
	})
	all := slices.AppendSeq([]entity{}, maps.Values(byName))
	slices.SortFunc(all, func(a, b entity) int {
		return cmp.Or(slices.Index(kinds(), a.Type)-slices.Index(kinds(), b.Type), strings.Compare(a.Name, b.Name))
	})
	if in == (paging{}) {
		return page{Count: len(all), Results: all}, err
	}
	return c.pageOf(all[min(from, len(all)):min(to, len(all))], len(all), from, to), err
}

func (c call) deleteEntity(ctx context.Context) (any, error) {
	kind := c.PathValue("type")
	if !slices.Contains(kinds(), kind) {
		return nil, valid.Errorf("type", "%.40q is unknown; use one of %s", kind, strings.Join(kinds(), ", "))
	}
	// In a list, * is a name like any other.
	f, err := parseFilter(map[string]any{kind + "_id": []any{c.PathValue("name")}})
	if err = cmp.Or(err, c.bind(&hints{})); err != nil {
		return nil, err
	}
	return c.erase(ctx, f)
}

type deletion struct {
	UserID   *string `json:"user_id"`
	AgentID  *string `json:"agent_id"`
	AppID    *string `json:"app_id"`
	RunID    *string `json:"run_id"`
	Filters  string  `json:"filters"`
	Metadata string  `json:"metadata"`
	hints
}

func (c call) deleteAll(ctx context.Context, in deletion) (any, error) {
	// An id that is given blank stays in the filter to be refused. Dropping it would erase more.
	named := map[string]any{}
	for field, id := range map[string]*string{"user_id": in.UserID, "agent_id": in.AgentID, "app_id": in.AppID, "run_id": in.RunID} {
		if id != nil {
			named[field] = *id
		}
	}
	filters, err := parseObject("filters", in.Filters)
	metadata, failure := parseObject("metadata", in.Metadata)
	if err = cmp.Or(err, failure); err != nil {
		return nil, err
	}
	if metadata != nil {
		named["metadata"] = metadata
	}
	f, err := parseFilter(filters, named)
	if err != nil {
		return nil, err
	}
	return c.erase(ctx, f)
}

// erase forgets every memory that passes f, one user at a time. Finding none is
// no error: reset deletes a user, and then the runs that went with them.
func (c call) erase(ctx context.Context, f filter) (any, error) {
	if c.engine.Access().ReadOnly {
		return nil, memory.Errorf(memory.ErrForbidden, "key", "it is read-only; use one that may write")
	}
	erasures, err := c.erasuresOf(ctx, f)
	if err != nil {
		return nil, err
	}
	var total memory.Erased
	for _, erasure := range erasures {
		erased, err := c.engine.Forget(ctx, erasure)
		if err != nil {
			return nil, err
		}
		total.Erased, total.Pending = total.Erased+erased.Erased, append(total.Pending, erased.Pending...)
	}
	slices.Sort(total.Pending)
	total.Pending = slices.Compact(total.Pending)
	return deleted(total), nil
}

func (c call) erasuresOf(ctx context.Context, f filter) (erasures []memory.Erasure, err error) {
	if f.whole && len(f.users) == 1 {
		return []memory.Erasure{{User: f.users[0], All: true}}, nil
	}
	err = c.walk(ctx, f, func(user string, r record) {
		if len(erasures) == 0 || erasures[len(erasures)-1].User != user {
			erasures = append(erasures, memory.Erasure{User: user})
		}
		last := &erasures[len(erasures)-1]
		last.IDs = append(last.IDs, r.ID)
	})
	return erasures, err
}

// parseObject reads an object from a URL's query. The Python client writes one
// there as str(dict), so that is read as well as JSON.
func parseObject(field, s string) (object map[string]any, err error) {
	if s == "" {
		return nil, nil
	}
	if !json.Valid([]byte(s)) {
		s, err = pythonToJSON(s)
	}
	if err != nil || !json.Valid([]byte(s)) || wire.Decode([]byte(s), &object) != nil {
		return nil, valid.Errorf(field, "it is not an object; write it as JSON")
	}
	return object, nil
}

// pythonToJSON rewrites the strings and constants of a Python literal.
func pythonToJSON(s string) (string, error) {
	constants := strings.NewReplacer("True", "true", "False", "false", "None", "null")
	var out strings.Builder
	for {
		start := strings.IndexAny(s, `'"`)
		if start < 0 {
			return out.String() + constants.Replace(s), nil
		}
		out.WriteString(constants.Replace(s[:start]))
		quote := s[start]
		var value strings.Builder
		for s = s[start+1:]; s == "" || s[0] != quote; {
			r, _, rest, err := strconv.UnquoteChar(s, quote)
			if err != nil {
				return "", errors.New("a string is broken")
			}
			value.WriteRune(r)
			s = rest
		}
		written, _ := json.Marshal(value.String()) // strings always marshal
		out.Write(written)
		s = s[1:]
	}
}
