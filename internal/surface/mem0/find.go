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
	Filters    map[string]any `json:"filters"`
	Metadata   map[string]any `json:"metadata"`
	StartDate  any            `json:"start_date"`
	EndDate    any            `json:"end_date"`
	Fields     []string       `json:"fields"`
	Categories []string       `json:"categories"`
	LatestOnly bool           `json:"latest_only"`
	// ShowExpired changes nothing, since no memory expires.
	ShowExpired bool `json:"show_expired"`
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

type searching struct {
	criteria
	Query         string  `json:"query"`
	TopK          *int    `json:"top_k"`
	Limit         *int    `json:"limit"`
	Threshold     float64 `json:"threshold"`
	Rerank        bool    `json:"rerank"`
	ReferenceDate moment  `json:"reference_date"`
	// KeywordSearch changes nothing, since every search uses keywords and meaning.
	KeywordSearch bool `json:"keyword_search"`
}

func (c call) search(ctx context.Context, in searching) (any, error) {
	f, err := in.filter()
	k := *cmp.Or(in.TopK, in.Limit, new(10))
	switch {
	case err != nil:
		return nil, err
	case in.Query == "":
		return nil, valid.Errorf("query", "it is blank; give one")
	case k < 1 || k > maxItems:
		return nil, valid.Errorf("top_k", "it is %d; give 1 to %d", k, maxItems)
	case in.Threshold < 0 || in.Threshold > 1:
		return nil, valid.Errorf("threshold", "it is %v; give 0 to 1", in.Threshold)
	}
	selection := memory.Selection{Query: memory.Query{Text: in.Query, K: k, Now: in.ReferenceDate.Time}, Current: in.LatestOnly}
	if in.Rerank {
		selection.Query.Effort = memory.EffortDeep
	}
	if !f.whole {
		selection.Where = func(e memory.Episode) bool { return f.admits(new(recordOf(e))) }
	}
	records, degraded, err := c.rank(ctx, f, selection)
	if err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(records, func(r record) bool { return r.Score < in.Threshold })
	results, err := onlyFields(records, in.Fields)
	return struct {
		Results  any      `json:"results"`
		Degraded []string `json:"degraded,omitempty"`
	}{results, degraded}, err
}

// rank returns the best matches among all the users that f reaches.
func (c call) rank(ctx context.Context, f filter, selection memory.Selection) (records []record, degraded []string, err error) {
	users, err := c.usersOf(ctx, f)
	if err != nil {
		return nil, nil, err
	}
	records = []record{}
	for _, selection.Query.User = range users {
		selected, err := c.engine.Select(ctx, selection)
		if err != nil {
			return nil, nil, err
		}
		for _, m := range selected.Messages {
			r := recordOf(m.Episode)
			r.Score, r.Outdated = m.Score, m.Outdated
			records = append(records, r)
		}
		slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(b.Score, a.Score) })
		records, degraded = records[:min(len(records), selection.Query.K)], append(degraded, selected.Degraded...)
	}
	return records, each.Distinct(degraded), nil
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
	if err = cmp.Or(err, failure, refuseIf(in.LatestOnly, "latest_only", "only search takes it")); err != nil {
		return nil, err
	}
	records, count := []record{}, 0
	err = c.walk(ctx, f, func(_ string, r record) {
		if from <= count && count < to {
			records = append(records, r)
		}
		count++
	})
	if err != nil {
		return nil, err
	}
	results, err := onlyFields(records, in.Fields)
	return c.pageOf(results, count, from, to), err
}
