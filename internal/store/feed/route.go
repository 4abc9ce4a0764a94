package feed

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/rem-rag/remrag/graphmem"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/outbox"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// A Route says where a reading of one of a user's indexes goes: to its server, or to their mind.
type Route struct {
	// Parts are what the mind must be held with.
	Parts []mind.AnyPart

	user     journal.User
	toServer bool
	// lag is what the server has not been sent.
	lag journal.Delta
	// failure is why a server cannot be asked.
	failure error
}

// maxVectorLag is how many unsent changes a query reads from the record and
// lays over the server's answer. With more it searches in memory instead.
const maxVectorLag = 256

// RouteVectors chooses the route for [Servers.Nearest].
func (s *Servers) RouteVectors(ctx context.Context, user journal.User) Route {
	return s.route(ctx, s.vectors, user, maxVectorLag, semantic.ScanPart)
}

// RouteGraph chooses the route for [Servers.ReadGraph].
func (s *Servers) RouteGraph(ctx context.Context, user journal.User) Route {
	return s.route(ctx, s.graph, user, 0, graphmem.IndexPart)
}

// route chooses f's server unless there is none, it is down, or it lacks more
// than maxLag of the user's changes.
func (s *Servers) route(ctx context.Context, f *outbox.Feeder, user journal.User, maxLag int, inMemory mind.AnyPart) Route {
	r := Route{user: user}
	if f != nil {
		r.toServer, r.failure = f.Present(ctx)
	}
	if r.toServer && f.Sink.Cursor(user) < user.Seq {
		r.failure = s.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
			// A key that has changed again since user was read is filed under its later change.
			latest, err := journal.Get(tx, user.ID)
			if err == nil {
				r.lag, err = f.Sink.Lag(tx, latest, maxLag+1)
			}
			return err
		})
		r.toServer = r.failure == nil && len(r.lag.Keys) <= maxLag
		if errors.Is(r.failure, memory.ErrNotFound) {
			r.failure = nil // the user was erased just now
		}
	}
	if !r.toServer {
		r.Parts = []mind.AnyPart{inMemory}
	}
	return r
}

// A Likeness is a search by vector.
type Likeness struct {
	Vector []int8
	Filter memory.Filter
	Limit  int
	// Held returns a memory with its active text, if the record still holds it.
	Held func(memory.Key) (memory.Episode, bool)
	// Await runs the search on the server, so that the caller can let go of the mind meanwhile.
	Await func(search func() ([]memory.Match, error)) ([]memory.Match, error)
}

// Nearest returns the closest passages. If the server fails, they come from the
// record, and the failure is returned beside them.
func (s *Servers) Nearest(ctx context.Context, r Route, m *mind.Mind, l Likeness) ([]memory.Match, error) {
	if !r.toServer {
		return semantic.ScanPart.Of(m).Search(l.Vector, l.Filter, l.Limit), r.failure
	}
	served, failure := l.Await(func() (served []memory.Match, err error) {
		err = s.vectors.Link.Quick(ctx, func(ctx context.Context) (err error) {
			served, err = s.Vectors.Search(ctx, r.user.ID, l.Vector, l.Filter, l.Limit+len(r.lag.Keys))
			return err
		})
		return served, err
	})
	r.lag.Until = math.MaxInt64 // a key may have changed again since the route was chosen
	if failure != nil {
		served, r.lag = nil, journal.Delta{User: r.user}
	}
	var unsent semantic.Scan
	if failure != nil || len(r.lag.Keys) > 0 {
		err := s.db.Read(ctx, func(tx *sqldb.Tx) error { return semantic.ChangedEncodings(tx, r.lag, unsent.Put) })
		if err != nil {
			return nil, errors.Join(failure, err)
		}
	}
	// The server's word counts only for what the record still holds, and has not changed since.
	served = slices.DeleteFunc(served, func(m memory.Match) bool {
		episode, held := l.Held(m.Key)
		_, changed := slices.BinarySearch(r.lag.Keys, m.Key)
		return !held || changed || unsent.Passages(m.Key) != nil || m.Start < 0 || m.Start > m.End || m.End > len(episode.Text)
	})
	matches := append(served, unsent.Search(l.Vector, l.Filter, l.Limit)...)
	slices.SortFunc(matches, func(x, y memory.Match) int {
		if x.Score != y.Score {
			return cmp.Compare(y.Score, x.Score)
		}
		first, _ := l.Held(x.Key)
		second, _ := l.Held(y.Key)
		return cmp.Or(second.Time.Compare(first.Time), cmp.Compare(x.Key, y.Key), cmp.Compare(x.Start, y.Start))
	})
	return matches[:min(len(matches), l.Limit)], failure
}

// ReadGraph runs fn on a user's graph. If the server fails, fn runs again on the
// graph from the record, and failure says why.
func (s *Servers) ReadGraph(ctx context.Context, r Route, m *mind.Mind, fn func(context.Context, graphmem.Reader) error) (failure, err error) {
	if !r.toServer {
		return r.failure, fn(ctx, graphmem.IndexPart.Of(m))
	}
	failure = s.graph.Link.Quick(ctx, func(ctx context.Context) error { return fn(ctx, s.Graph.Graph(r.user.ID)) })
	if failure == nil {
		return nil, nil
	}
	var spare graphmem.Index // m cannot take in another part while it is held
	err = s.db.Read(ctx, func(tx *sqldb.Tx) error { return graphmem.IndexPart.CatchUp(&spare, tx, journal.Delta{User: r.user}) })
	if err != nil {
		return failure, err
	}
	return failure, fn(ctx, &spare)
}
