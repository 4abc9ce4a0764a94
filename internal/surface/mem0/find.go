package mem0

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

// criteria are the options that search and get_all share.
type criteria struct {
	owners
	Filters     map[string]any `json:"filters"`
	Metadata    map[string]any `json:"metadata"`
	StartDate   any            `json:"start_date"`
	EndDate     any            `json:"end_date"`
	Fields      []string       `json:"fields"`
	Categories  []string       `json:"categories"`
	LatestOnly  bool           `json:"latest_only"`
	ShowExpired bool           `json:"show_expired"`
	hints
}

func (c criteria) filter() (filter, error) {
	if len(c.Categories) > 0 {
		return filter{}, unsupported("categories", noCategories)
	}
	more := map[string]any{}
	for _, kind := range kinds() {
		if id := *c.of(kind); id != "" {
			more[kind+"_id"] = string(id)
		}
	}
	if len(c.Metadata) > 0 {
		more["metadata"] = c.Metadata
	}
	dates := map[string]any{}
	if c.StartDate != nil {
		dates["gte"], more["created_at"] = c.StartDate, dates
	}
	if c.EndDate != nil {
		dates["lte"], more["created_at"] = c.EndDate, dates
	}
	return parseFilter(c.Filters, more)
}

// usersOf returns, in order, the users who may have memories that pass f.
func (c call) usersOf(ctx context.Context, f filter) ([]string, error) {
	if f.users != nil {
		return slices.Compact(slices.Sorted(slices.Values(f.users))), nil
	}
	return each.Page(func(paging memory.Paging) (memory.Page[string], error) { return c.engine.Users(ctx, paging) })
}

// walk calls fn for each memory that passes f, by user and then in order of
// arrival.
func (c call) walk(ctx context.Context, f filter, fn func(user string, r record)) error {
	users, err := c.usersOf(ctx, f)
	if err != nil {
		return err
	}
	for _, user := range users {
		for episode, err := range c.engine.Messages(ctx, user) {
			if err != nil {
				return err
			}
			if r := recordOf(episode); f.whole || f.admits(&r) {
				fn(user, r)
			}
		}
	}
	return nil
}

type paging struct {
	Page     *int `json:"page"`
	PageSize *int `json:"page_size"`
}

// bounds returns the positions of a page's first item, and of the next page's.
func (p paging) bounds() (from, to int, err error) {
	page, size := *cmp.Or(p.Page, new(1)), *cmp.Or(p.PageSize, new(100))
	if page < 1 || page > 1_000_000 {
		return 0, 0, valid.Errorf("page", "it is %d; give 1 to 1000000", page)
	}
	if size < 1 || size > maxItems {
		return 0, 0, valid.Errorf("page_size", "it is %d; give 1 to %d", size, maxItems)
	}
	return (page - 1) * size, page * size, nil
}

type page struct {
	Count    int     `json:"count"`
	Next     *string `json:"next"`
	Previous *string `json:"previous"`
	Results  any     `json:"results"`
}

func (c call) pageOf(results any, count, from, to int) page {
	size := to - from
	link := func(number int) *string {
		address := url.URL{Scheme: "http", Host: c.Host, Path: c.URL.Path}
		if c.TLS != nil || c.Header.Get("X-Forwarded-Proto") == "https" {
			address.Scheme = "https"
		}
		address.RawQuery = url.Values{"page": {strconv.Itoa(number)}, "page_size": {strconv.Itoa(size)}}.Encode()
		return new(address.String())
	}
	p := page{Count: count, Results: results}
	if to < count {
		p.Next = link(to/size + 1)
	}
	if from > 0 {
		p.Previous = link(from / size)
	}
	return p
}

type listing struct {
	criteria
	paging
	TopK *int `json:"top_k"`
}

func (c call) list(ctx context.Context, in listing) (any, error) {
	in.PageSize = cmp.Or(in.PageSize, in.TopK)
	from, to, failure := in.bounds()
	f, err := in.filter()
	if err = cmp.Or(err, failure); err != nil {
		return nil, err
	}
	users, err := c.usersOf(ctx, f)
	if err != nil {
		return nil, err
	}
	records, count := []record{}, 0
	for _, user := range users {
		holds, err := c.factSources(ctx, user)
		if err != nil {
			return nil, err
		}
		f.users = []string{user}
		err = c.walk(ctx, f, func(_ string, r record) {
			current, states := holds[r.source]
			if r.Outdated = states && !current; c.hides(in.criteria, r) || r.Outdated && in.LatestOnly || !states && r.passing {
				return
			}
			if count++; from < count && count <= to {
				records = append(records, r)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	results, err := onlyFields(records, in.Fields)
	return c.pageOf(results, count, from, to), err
}

// factSources says, of each message that states a fact, whether any of its facts still holds.
func (c call) factSources(ctx context.Context, user string) (map[string]bool, error) {
	facts, err := each.Page(func(paging memory.Paging) (memory.Page[memory.Fact], error) {
		return c.engine.Facts(ctx, memory.FactQuery{User: user, History: true, Paging: paging})
	})
	holds := map[string]bool{}
	for _, fact := range facts {
		for _, source := range fact.Sources {
			holds[source] = holds[source] || fact.Status == memory.FactCurrent
		}
	}
	return holds, err
}
