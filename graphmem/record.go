package graphmem

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// Save writes s to the record. Its message must have an encoding and no edges,
// and s lasts as long as that encoding does.
func Save(w *journal.Write, s Source) error {
	if len(s.Relations) == 0 {
		return nil
	}
	tags, err := sqldb.ToJSON(s.Tags)
	if err != nil {
		return err
	}
	return w.Exec(`INSERT INTO edges (user_id, key, at, project, tags, relations) VALUES (?, ?, ?, ?, ?, ?)`,
		w.User.ID, s.Key, s.Time.UnixMicro(), s.Project, tags, pack(s.Relations))
}

// Drop removes the edges of a message that is read again. The caller touches its key.
func Drop(w *journal.Write, key memory.Key) error {
	return w.Exec(`DELETE FROM edges WHERE user_id = ? AND key = ?`, w.User.ID, key)
}

// Loosen leaves a message only its loose edges, which hold no words but its own. The caller touches its key.
func Loosen(w *journal.Write, key memory.Key) error {
	relations, err := relationsOf(w.Tx, w.User.ID, key)
	if err != nil {
		return err
	}
	if relations = slices.DeleteFunc(relations, func(r memory.Relation) bool { return !Loose(r.Type) }); len(relations) == 0 {
		return Drop(w, key)
	}
	return w.Exec(`UPDATE edges SET relations = ? WHERE user_id = ? AND key = ?`, pack(relations), w.User.ID, key)
}

func relationsOf(tx *sqldb.Tx, user int64, key memory.Key) ([]memory.Relation, error) {
	packed, err := sqldb.Optional[[]byte](tx, `SELECT relations FROM edges WHERE user_id = ? AND key = ?`, user, key)
	if err != nil {
		return nil, err
	}
	relations, err := unpack(packed)
	if err != nil {
		return nil, fmt.Errorf("read the edges of memory %d: %w", key, err)
	}
	return relations, nil
}

// Changed calls fn for each source in d, in order of arrival.
func Changed(tx *sqldb.Tx, d journal.Delta, fn func(Source)) error {
	var (
		key, at       int64
		project, tags string
		packed        []byte
	)
	where, args := d.Where()
	return tx.Each(`SELECT key, at, project, tags, relations FROM edges WHERE `+where+` ORDER BY key`, args, func(row sqldb.Row) error {
		if err := row.Scan(&key, &at, &project, &tags, &packed); err != nil {
			return err
		}
		relations, err := unpack(packed)
		s := Source{Key: memory.Key(key), Time: sqldb.JoinTime(at, 0), Project: project, Relations: relations}
		if err = errors.Join(err, sqldb.FromJSON(tags, &s.Tags)); err != nil {
			return fmt.Errorf("read the edges of memory %d: %w", key, err)
		}
		fn(s)
		return nil
	})
}

// Select returns, by message, the open relations that touch one of entities and
// are of a type. No entities admits any, and a blank type any that is not [Loose].
func Select(tx *sqldb.Tx, user journal.User, standing *Standing, entities []memory.Entity, edgeType string) (map[memory.Key][]memory.Relation, error) {
	ofType := standing.ofType(edgeType)
	ids, byName := each.Set(each.Map(entities, func(e memory.Entity) string { return ID(e.Name) })), map[string]bool{}
	wanted := func(e memory.Entity) bool {
		is, known := byName[e.Name]
		if !known {
			is = ids[ID(e.Name)]
			byName[e.Name] = is
		}
		return is
	}
	selected := map[memory.Key][]memory.Relation{}
	err := Changed(tx, journal.Delta{User: user}, func(s Source) {
		for _, r := range s.Relations {
			if (len(ids) == 0 || wanted(r.From) || wanted(r.To)) && ofType(s.Key, r) && standing.open(s.Key, r) {
				selected[s.Key] = append(selected[s.Key], r)
			}
		}
	})
	return selected, err
}

// ofType returns a test of whether a relation has a type, or was stated in its
// words: "lives in" finds the home in "Ilse lives in Ghent".
func (s *Standing) ofType(asked string) func(memory.Key, memory.Relation) bool {
	words, terms := text.Words(asked), text.ContentTerms(asked)
	types := []string{strings.Join(words, "_"), roleType(asked)}
	if len(words) > 0 {
		words[0] = text.BaseVerb(words[0])
		types = append(types, strings.Join(words, "_"))
	}
	return func(key memory.Key, r memory.Relation) bool {
		is := asked == "" && !Loose(r.Type) || Edge{Relation: r}.among(types)
		if !is && !Loose(r.Type) && len(terms) > 0 {
			s.eachBasis(key, r, func(c claims.Claim, _ bool) {
				said := text.Terms(c.Text)
				is = is || !slices.ContainsFunc(terms, func(term string) bool { return !slices.Contains(said, term) })
			})
		}
		return is
	}
}

// Stated returns the edges that the record holds for each of keys, as the id of
// one entity, the type and the id of the other.
func Stated(tx *sqldb.Tx, user int64, keys []memory.Key) (map[memory.Key][][3]string, error) {
	stated := map[memory.Key][][3]string{}
	for _, key := range keys {
		relations, err := relationsOf(tx, user, key)
		if err != nil {
			return nil, err
		}
		for _, r := range relations {
			stated[key] = append(stated[key], [3]string{ID(r.From.Name), r.Type, ID(r.To.Name)})
		}
	}
	return stated, nil
}

// Associate adds an edge between two messages, which lasts until either is
// erased. It reports false if the edge was there already, or either is missing.
func Associate(w *journal.Write, a, b memory.Key) (bool, error) {
	n, err := w.Affect(`INSERT INTO associations (user_id, key, other)
		SELECT m.user_id, m.key, o.key FROM messages m JOIN messages o ON o.user_id = m.user_id AND o.key <> m.key
		WHERE m.user_id = ? AND m.key IN (?, ?) AND o.key IN (?, ?) ON CONFLICT DO NOTHING`, w.User.ID, a, b, a, b)
	if err != nil || n == 0 {
		return false, err
	}
	return true, w.Touch(a, b)
}

// Dissociate reverses [Associate].
func Dissociate(w *journal.Write, a, b memory.Key) error {
	n, err := w.Affect(`DELETE FROM associations WHERE user_id = ? AND key IN (?, ?) AND other IN (?, ?)`, w.User.ID, a, b, a, b)
	if err != nil || n == 0 {
		return err
	}
	return w.Touch(a, b)
}

// Associations holds, for each message, those that it has an edge to.
type Associations map[memory.Key][]memory.Key

// CatchUp applies d.
func (a Associations) CatchUp(tx *sqldb.Tx, d journal.Delta) error {
	for _, key := range d.Keys {
		delete(a, key)
	}
	where, args := d.Where()
	return tx.Each(`SELECT key, other FROM associations WHERE `+where+` ORDER BY key, other`, args,
		sqldb.Two(func(key, other memory.Key) { a[key] = append(a[key], other) }))
}

// Reach returns the messages that have an edge to one of the closest matches.
// It may name a message that has since been erased.
func (a Associations) Reach(similar []memory.Match) []Reached {
	const closest, closeEnough, score = 3, 0.4, 0.5
	var reached []Reached
	for _, match := range similar[:min(len(similar), closest)] {
		if others := a[match.Key]; match.Score >= closeEnough {
			for _, other := range others[max(0, len(others)-fanOut):] {
				reached = append(reached, Reached{Key: other, Score: score})
			}
		}
	}
	return reached
}

// EachAssociation calls fn once for each edge that [Associate] has added for a user.
func EachAssociation(tx *sqldb.Tx, user int64, fn func(a, b memory.Key)) error {
	return tx.Each(`SELECT key, other FROM associations WHERE user_id = ? AND key < other ORDER BY key, other`, []any{user}, sqldb.Two(fn))
}
