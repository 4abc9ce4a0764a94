package mem0

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/valid"
)

// Limits on a filter, which is tried on every memory in its reach.
const (
	maxDepth      = 32
	maxConditions = 5000
)

// A filter is a parsed condition on memories.
type filter struct {
	admits func(*record) bool
	// anchored says that only memories of entities that it names, if only by *, can pass.
	anchored bool
	// users, unless nil, are the only user_ids that can pass.
	users []string
	// whole says that every memory of those users passes.
	whole bool
}

func allOf(parts []filter) filter {
	all := filter{whole: true, admits: func(r *record) bool {
		return !slices.ContainsFunc(parts, func(f filter) bool { return !f.admits(r) })
	}}
	for _, part := range parts {
		all.anchored, all.whole = all.anchored || part.anchored, all.whole && part.whole
		if all.users == nil {
			all.users = part.users
		} else if part.users != nil {
			all.users = slices.DeleteFunc(slices.Clone(all.users), func(user string) bool { return !slices.Contains(part.users, user) })
		}
	}
	return all
}

func anyOf(parts []filter) filter {
	some := filter{anchored: true, whole: true, users: []string{}, admits: func(r *record) bool {
		return slices.ContainsFunc(parts, func(f filter) bool { return f.admits(r) })
	}}
	for _, part := range parts {
		some.anchored, some.whole = some.anchored && part.anchored, some.whole && part.whole
		some.users = append(some.users, part.users...)
	}
	if slices.ContainsFunc(parts, func(f filter) bool { return f.users == nil }) {
		some.users = nil
	}
	return some
}

func noneOf(parts []filter) filter {
	some := anyOf(parts)
	return filter{admits: func(r *record) bool { return !some.admits(r) }}
}

// parseFilter reads a filter. It must name whose memories it wants: a missing id never means all.
func parseFilter(conditions ...map[string]any) (filter, error) {
	var p parser
	given := each.Where(conditions, func(condition map[string]any) bool { return len(condition) > 0 })
	parts, err := each.TryMap(given, func(condition map[string]any) (filter, error) { return p.condition("filters", condition, 0) })
	if err != nil {
		return filter{}, err
	}
	if f := allOf(parts); f.anchored {
		return f, nil
	}
	return filter{}, valid.Errorf("filters", `they do not say whose memories; give user_id, agent_id, app_id or run_id, in every branch of an OR, or "*" for any`)
}

type parser struct{ conditions int }

func (p *parser) count(path string, n int) error {
	if p.conditions += n; p.conditions > maxConditions {
		return valid.Errorf(path, "the filter has over %d conditions and values; split it", maxConditions)
	}
	return nil
}

// condition reads an object, all of whose keys must hold.
func (p *parser) condition(path string, value any, depth int) (filter, error) {
	object, ok := value.(map[string]any)
	if !ok || len(object) == 0 {
		return filter{}, valid.Errorf(path, `want a condition, such as {"user_id": "ana"}`)
	}
	if depth > maxDepth {
		return filter{}, valid.Errorf("filters", "they are nested over %d deep; flatten them", maxDepth)
	}
	parts, err := each.TryMap(slices.Sorted(maps.Keys(object)), func(key string) (filter, error) {
		return p.field(fmt.Sprintf("%s.%.60s", path, key), key, object[key], depth)
	})
	return allOf(parts), err
}

func (p *parser) field(path, key string, value any, depth int) (filter, error) {
	switch key {
	case "AND":
		return p.combine(path, value, depth, allOf)
	case "OR":
		return p.combine(path, value, depth, anyOf)
	case "NOT":
		return p.combine(path, value, depth, noneOf)
	case "user_id", "agent_id", "app_id", "run_id":
		return p.entity(path, strings.TrimSuffix(key, "_id"), value)
	case "created_at", "timestamp":
		return p.compare(path, value, asTime, func(r *record) any { return r.CreatedAt })
	case "updated_at":
		return p.compare(path, value, asTime, func(r *record) any { return r.UpdatedAt })
	case "memory_ids":
		return p.compare(path, value, asText, func(r *record) any { return r.ID })
	case "keywords":
		if _, ok := value.(string); ok {
			value = map[string]any{"icontains": value}
		}
		return p.compare(path, value, asText, func(r *record) any { return r.Memory })
	case "metadata":
		return p.metadata(path, nil, value)
	case "categories":
		return filter{}, unsupported(path, noCategories)
	}
	if inner, ok := strings.CutPrefix(key, "metadata."); ok {
		return p.metadata(path, strings.Split(inner, "."), value)
	}
	return filter{}, valid.Errorf(path, "unknown field; use AND, OR, NOT, user_id, agent_id, app_id, run_id, "+
		`created_at, updated_at, timestamp, memory_ids, keywords or metadata, as in {"metadata": {"topic": "food"}}`)
}

const noCategories = "it assigns no categories; put your own in metadata, and filter on that"

func (p *parser) combine(path string, value any, depth int, join func([]filter) filter) (filter, error) {
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	if len(items) == 0 {
		return filter{}, valid.Errorf(path, "the list is empty; give at least one condition")
	}
	parts := make([]filter, len(items))
	for i, item := range items {
		var err error
		if parts[i], err = p.condition(fmt.Sprintf("%s[%d]", path, i), item, depth+1); err != nil {
			return filter{}, err
		}
	}
	return join(parts), nil
}

func (p *parser) entity(path, kind string, value any) (filter, error) {
	f, err := p.compare(path, value, asName, func(r *record) any {
		if id := *r.of(kind); id != "" {
			return string(id)
		}
		return nil
	})
	if err != nil {
		return f, err
	}
	operators := operatorsOf(value)
	for _, operator := range []string{"in", "eq"} {
		operand := operators[operator]
		if operand == nil {
			continue
		}
		if f.anchored = true; kind != kindUser || operand == "*" {
			continue
		}
		ids, ok := operand.([]any)
		if !ok {
			ids = []any{operand}
		}
		f.users = each.Map(ids, func(id any) string { return fmt.Sprint(id) })
		f.whole = len(operators) == 1
	}
	return f, nil
}

// metadata reads a condition on the value under keys, or on the keys within it.
func (p *parser) metadata(path string, keys []string, value any) (filter, error) {
	object, isObject := value.(map[string]any)
	if len(keys) > 0 && (!isObject || slices.ContainsFunc(slices.Collect(maps.Keys(object)), meantAsOperator)) {
		if list, ok := value.([]any); ok {
			value = map[string]any{"eq": list}
		}
		return p.compare(path, value, asGiven, func(r *record) any {
			var at any = r.Metadata
			for _, key := range keys {
				within, _ := at.(map[string]any)
				at = within[key]
			}
			return at
		})
	}
	if len(object) == 0 || len(keys) > maxDepth {
		return filter{}, valid.Errorf(path, `want keys with their values, such as {"topic": "food"}`)
	}
	parts, err := each.TryMap(slices.Sorted(maps.Keys(object)), func(key string) (filter, error) {
		return p.metadata(fmt.Sprintf("%s.%.60s", path, key), append(slices.Clip(keys), key), object[key])
	})
	return allOf(parts), err
}
