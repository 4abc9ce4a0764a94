package retrieval

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
)

const defaultSearchLimit = 20

// Search returns a page of the memories that meet all of s's criteria.
func (r *Retriever) Search(ctx context.Context, caller Caller, s memory.Search) (memory.Findings, error) {
	criteria, err := criteriaOf(s)
	if err != nil {
		return memory.Findings{}, err
	}
	q := r.newQuery(caller, memory.Query{User: s.User, Text: s.Text, Session: s.Session, Project: s.Project, Tags: s.Tags, AsOf: s.AsOf, Now: s.Now})
	q.newest, q.searching, q.Query.AllProjects = criteria.Cursor.Newest(), true, s.AllProjects
	if s.Text == "" {
		q.Query.Without = []memory.Signal{memory.SignalVectors, memory.SignalGraph}
	}
	if s.Entity != "" || s.Edge != "" || s.Layer == memory.LayerGraph {
		if err := q.findEdges(ctx, s, &criteria); err != nil {
			return memory.Findings{}, err
		}
	}
	found := memory.Findings{Groups: []memory.Group{}}
	err = q.gather(ctx, func(ctx context.Context) (err error) {
		if criteria.Request = q.Request; s.Cursor == "" {
			criteria.Cursor = Start(q.user.LastKey, digestOf(s))
		}
		if s.Archive {
			criteria.Originals, err = sqldb.Read(ctx, r.DB, func(tx *sqldb.Tx) (map[memory.Key]string, error) { return episodic.OpenAll(tx, q.user.ID) })
		}
		if err == nil {
			found, err = q.index.Find(ctx, criteria)
		}
		return err
	})
	if err != nil {
		return memory.Findings{}, err
	}
	for _, group := range found.Groups {
		r.log.add(q.user, func(u *userLog) { u.served[group.Warrant] += len(group.Items) })
	}
	found.Degraded = q.degraded
	return found, nil
}

// digestOf is the same for every page of one search.
func digestOf(s memory.Search) uint16 {
	names := []string{s.User, s.Text, s.Entity, s.Edge, string(s.Layer), s.Pattern, s.Session, s.Project}
	return uint16(crc32.ChecksumIEEE(fmt.Appendf(nil, "%q%q%v%v", names, s.Tags, s.Regexp, s.Archive)))
}

func criteriaOf(s memory.Search) (c Criteria, err error) {
	c = Criteria{From: s.From, To: s.To, Layer: s.Layer, Limit: cmp.Or(s.Limit, defaultSearchLimit)}
	if s.Cursor != "" {
		if c.Cursor, err = ParseCursor(s.Cursor, digestOf(s)); err != nil {
			return c, valid.Errorf("cursor", "%v; leave it out to start again", err)
		}
	}
	if s.Pattern == "" {
		return c, nil
	}
	expression := s.Pattern
	if !s.Regexp {
		expression = regexp.QuoteMeta(s.Pattern)
	}
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return c, valid.Errorf("pattern", "%v; fix it, or leave out regexp to match it as it stands", err)
	}
	c.Locate = pattern.FindStringIndex
	return c, nil
}

// findEdges narrows c to the messages that state an edge of the search's entity
// and type. The graph only says who the entity is: the edges come from the
// record, which has them all.
func (q *query) findEdges(ctx context.Context, s memory.Search, c *Criteria) error {
	var entities []memory.Entity
	c.Edges = map[memory.Key][]memory.Relation{}
	degraded, err := q.withGraph(ctx, func(ctx context.Context, graph graphmem.Reader) (err error) {
		if s.Entity != "" {
			entities, err = graphmem.Resolve(ctx, graph, q.Query.Filter(), s.Entity)
		}
		return err
	}, func() error {
		return q.DB.Read(ctx, func(tx *sqldb.Tx) (err error) {
			c.Edges, err = graphmem.Select(tx, q.user, q.standing(), entities, s.Edge)
			return err
		})
	})
	if slices.Contains(degraded, "graph") {
		q.degraded = append(q.degraded, "aliases")
	}
	for _, entity := range entities {
		if s.Edge == "" && entity.Kind != memory.EntityRole {
			c.Names = append(c.Names, entity.Name)
		}
	}
	return err
}
