package mcp

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

const (
	defaultResults = 10
	maxResults     = 25
	// resultChars keeps a full page of results within pageChars.
	resultChars = pageChars / maxResults
)

type searchInput struct {
	Text    string    `json:"text,omitempty" doc:"Words or a question, matched by keyword and by meaning."`
	Entity  string    `json:"entity,omitempty" doc:"A person or thing: a name, or a phrase such as \"my sister\"."`
	Pattern string    `json:"pattern,omitempty" doc:"Text that the memory holds exactly, such as an error code."`
	From    time.Time `json:"from,omitzero" doc:"Said or happened at or after this time, such as 2025-03-01."`
	To      time.Time `json:"to,omitzero" doc:"Said or happened before this time."`
	Tags    []string  `json:"tags,omitempty" doc:"Only memories that have all of these."`
	Archive bool      `json:"archive,omitempty" doc:"Also look through old text that has faded. Slower."`
	Limit   int       `json:"limit,omitempty" doc:"Results on a page. The default is 10, and the most is 25."`
	ID      string    `json:"id,omitempty" doc:"Read this one memory in full, instead of searching."`
	Cursor  string    `json:"cursor,omitempty" doc:"The next of the page before. Repeat the other arguments with it."`
}

type result struct {
	ID       string    `json:"id"`
	Time     time.Time `json:"time"`
	From     string    `json:"from"`
	Text     string    `json:"text"`
	Outdated bool      `json:"outdated,omitempty"`
}

type results struct {
	Results  []result `json:"results"`
	Total    int      `json:"total"`
	Next     string   `json:"next,omitempty"`
	Degraded []string `json:"degraded,omitempty"`
}

func (c Caller) search(ctx context.Context, in searchInput) ([]string, error) {
	if in.ID != "" {
		return c.read(ctx, in.ID, in.Cursor)
	}
	found, err := c.Engine.Search(ctx, memory.Search{
		User: c.User, Project: c.Project, Text: in.Text, Entity: in.Entity, Pattern: in.Pattern, From: in.From, To: in.To,
		Tags: in.Tags, Archive: in.Archive, Limit: min(cmp.Or(in.Limit, defaultResults), maxResults), Cursor: in.Cursor,
	})
	if err != nil {
		return nil, err
	}
	page := results{Results: []result{}, Total: found.Total, Next: found.Next, Degraded: found.Degraded}
	for _, group := range found.Groups {
		for _, hit := range group.Items {
			page.Results = append(page.Results, result{hit.ID, hit.Time.Truncate(time.Second), author(hit.Evidence), text.Clip(hit.Text, resultChars+1), hit.Outdated})
		}
	}
	return asJSON(page)
}

// read returns a page of one message.
func (c Caller) read(ctx context.Context, id, cursor string) ([]string, error) {
	if err := c.checkOn(ctx); err != nil {
		return nil, err
	}
	m, err := c.Engine.Message(ctx, memory.Item{User: c.User, ID: id})
	if err != nil {
		return nil, err
	}
	if m.Project != "" && m.Project != c.Project {
		return nil, memory.Errorf(memory.ErrNotFound, "id", "that memory belongs to another project")
	}
	text, next, err := pageOf(m.Text, cursor)
	if err != nil {
		return nil, err
	}
	from := author(memory.Evidence{Role: m.Role, Speaker: m.Speaker, Origin: m.Origin})
	return asJSON(results{Results: []result{{ID: m.Ref, Time: m.Time.Truncate(time.Second), From: from, Text: text}}, Total: 1, Next: next})
}

// checkOn refuses to hand an agent the memories of a user who has switched them off.
func (c Caller) checkOn(ctx context.Context) error {
	state, err := c.Engine.MemorySwitch(ctx, memory.Owner{User: c.User})
	if err == nil && !*state.On {
		return memory.Errorf(memory.ErrForbidden, "user", "their memory is switched off, so nothing is recalled")
	}
	return err
}

const (
	// pageChars is the most stored text in one reply.
	pageChars = 10_000
	// handleChars is enough of a memory to tell which line of a block it is.
	handleChars = 60
)

// head returns the first n code points of s.
func head(s string, n int) string {
	for i := range s {
		if n == 0 {
			return s[:i]
		}
		n--
	}
	return s
}

// pageOf returns the part of s that starts at cursor, and the cursor of the rest,
// if any. A page ends with a line where it can.
func pageOf(s, cursor string) (page, next string, err error) {
	start, err := strconv.Atoi(cmp.Or(cursor, "0"))
	if err != nil || start < 0 || start > 0 && (start >= len(s) || !utf8.RuneStart(s[start])) {
		return "", "", valid.Errorf("cursor", "it is not one that a page gave, or the text has changed; leave it out to start again")
	}
	if page = head(s[start:], pageChars); start+len(page) == len(s) {
		return page, "", nil
	}
	if end := strings.LastIndexByte(page, '\n'); end > len(page)/2 {
		page = page[:end+1]
	}
	return page, strconv.Itoa(start + len(page)), nil
}
