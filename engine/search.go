package engine

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/retrieval"
)

const defaultSearchLimit = 20

// Search returns a page of the memories that meet all the given criteria, grouped
// by warrant. Following its cursor shows each once, whatever arrives meanwhile.
func (e *Engine) Search(ctx context.Context, s memory.Search) (memory.Findings, error) {
	if err := cmp.Or(e.mayRead(s.User), validateSearch(s)); err != nil {
		return memory.Findings{}, err
	}
	redacted := memory.Redacted{}
	s.Text, s.Entity = e.redactor.Text(strings.TrimSpace(s.Text), redacted), e.redactor.Text(strings.TrimSpace(s.Entity), redacted)
	s.Tags = e.redactor.Texts(s.Tags, redacted)
	criteria, err := criteriaOf(s)
	if err != nil {
		return memory.Findings{}, err
	}

	a := &asking{degraded: []string{}, timings: map[string]float64{}, newest: criteria.Cursor.Newest()}
	a.Query = e.withQueryDefaults(memory.Query{
		User: s.User, Text: s.Text, Session: s.Session, Project: s.Project, Tags: s.Tags, AsOf: s.AsOf, Now: s.Now,
	})
	if s.Text == "" {
		a.Query.Without = []memory.Signal{memory.SignalVectors, memory.SignalGraph}
	}
	if s.Entity != "" || s.Edge != "" || s.Layer == memory.LayerGraph {
		if err := e.findEdges(ctx, a, s, &criteria); err != nil {
			return memory.Findings{}, err
		}
	}
	found := memory.Findings{Groups: []memory.Group{}}
	err = e.withSources(ctx, a, func() (err error) {
		if criteria.Request = a.Request; s.Cursor == "" {
			criteria.Cursor = retrieval.Start(a.user.LastKey, digestOf(s))
		}
		if s.Archive {
			err = e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
				criteria.Originals, err = episodic.OpenAll(tx, a.user.ID)
				return err
			})
			if err != nil {
				return err
			}
		}
		found, err = retrieval.IndexPart.Of(a.mind).Find(ctx, criteria)
		return err
	})
	if err != nil {
		return memory.Findings{}, err
	}
	for _, group := range found.Groups {
		for range group.Items {
			e.warrants.add(a.user.ID, group.Warrant)
		}
	}
	found.Degraded, found.Redacted = a.degraded, reported(redacted)
	return found, nil
}

func validateSearch(s memory.Search) error {
	switch {
	case !s.From.IsZero() && !s.To.IsZero() && !s.From.Before(s.To):
		return invalid("to", "it is not after from; to is the first moment that is left out, so for one day give the next")
	case s.Layer == memory.LayerWorking && s.Session == "":
		return invalid("session", "it is blank, and working memory belongs to a session; give one")
	case s.Layer == memory.LayerProcedural && strings.TrimSpace(s.Text) == "":
		return invalid("text", "it is blank, and procedures are searched by text; give some, or list the procedures")
	case s.Regexp && s.Pattern == "":
		return invalid("pattern", "it is blank, but regexp is set; give the expression as pattern")
	}
	return cmp.Or(
		checkText("text", s.Text, false, MaxTextBytes),
		checkName("entity", s.Entity, false),
		checkName("edge", s.Edge, false),
		checkTime("from", s.From),
		checkTime("to", s.To),
		checkTags(s.Tags),
		checkChoice("layer", s.Layer, memory.LayerWorking, memory.LayerEpisodic, memory.LayerSemantic, memory.LayerProcedural, memory.LayerGraph),
		checkName("pattern", s.Pattern, false),
		checkName("session", s.Session, false),
		checkName("project", s.Project, false),
		checkTime("as_of", s.AsOf),
		checkTime("now", s.Now),
		checkRange("limit", s.Limit, maxPageSize),
	)
}

// digestOf is the same for every page of one search.
func digestOf(s memory.Search) uint16 {
	names := []string{s.User, s.Text, s.Entity, s.Edge, string(s.Layer), s.Pattern, s.Session, s.Project}
	return uint16(crc32.ChecksumIEEE(fmt.Appendf(nil, "%q%q%v%v", names, s.Tags, s.Regexp, s.Archive)))
}

func criteriaOf(s memory.Search) (c retrieval.Criteria, err error) {
	c = retrieval.Criteria{From: s.From, To: s.To, Layer: s.Layer, Limit: cmp.Or(s.Limit, defaultSearchLimit)}
	if s.Cursor != "" {
		if c.Cursor, err = retrieval.ParseCursor(s.Cursor, digestOf(s)); err != nil {
			return c, invalid("cursor", "%v; leave it out to start again", err)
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
		return c, invalid("pattern", "%v; fix it, or leave out regexp to match it as it stands", err)
	}
	c.Locate = pattern.FindStringIndex
	return c, nil
}

// findEdges narrows c to the messages that state an edge of the search's entity
// and type. The graph only says who the entity is: the edges come from the
// record, which has them all.
func (e *Engine) findEdges(ctx context.Context, a *asking, s memory.Search, c *retrieval.Criteria) error {
	var entities []memory.Entity
	user, degraded, err := e.withGraph(ctx, s.User, func(ctx context.Context, graph graphmem.Reader) (err error) {
		if s.Entity == "" {
			return nil
		}
		entities, err = graphmem.Resolve(ctx, graph, a.Query.Filter(), s.Entity)
		return err
	})
	if err != nil {
		return err
	}
	if slices.Contains(degraded, "graph") {
		a.degraded = append(a.degraded, "aliases")
	}
	for _, entity := range entities {
		if s.Edge == "" && entity.Kind != memory.EntityRole {
			c.Names = append(c.Names, entity.Name)
		}
	}
	return e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		c.Edges, err = graphmem.Select(tx, user, entities, s.Edge)
		return err
	})
}
