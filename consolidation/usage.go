package consolidation

import (
	"cmp"
	"slices"
	"time"

	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// Usage holds what the strength of one user's messages depends on. The zero
// value is empty. Any number of goroutines may read it, but none while CatchUp runs.
type Usage struct {
	scores  map[memory.Key]merit
	uses    map[memory.Key]importance.Uses
	twinOf  map[memory.Key]memory.Key
	repeats map[memory.Key][]repeat // in the order said
}

// A repeat is a message that was merged into another.
type repeat struct {
	key memory.Key
	at  int64
}

// Bytes estimates the memory that u holds.
func (u *Usage) Bytes() int { return 48*len(u.scores) + 100*len(u.uses) + 64*len(u.twinOf) }

// CatchUp drops the delta's keys and loads its rows.
func (u *Usage) CatchUp(tx *sqldb.Tx, d journal.Delta) error {
	if u.scores == nil {
		*u = Usage{map[memory.Key]merit{}, map[memory.Key]importance.Uses{}, map[memory.Key]memory.Key{}, map[memory.Key][]repeat{}}
	}
	u.drop(d.Keys)
	where, args := d.Where()
	err := tx.Each(`SELECT key, content, upcoming FROM importance WHERE `+where, args,
		sqldb.Three(func(key memory.Key, content, upcoming int64) { u.scores[key] = merit{content, upcoming} }))
	if err != nil {
		return err
	}
	grown := map[memory.Key]bool{}
	err = tx.Each(`SELECT key, twin, (SELECT at FROM messages m WHERE m.user_id = fades.user_id AND m.key = fades.key)
		FROM fades WHERE prior = 0 AND twin > 0 AND `+where, args, sqldb.Three(func(key, twin memory.Key, at int64) {
		u.twinOf[key], grown[twin] = twin, true
		u.repeats[twin] = append(u.repeats[twin], repeat{key, at})
	}))
	if err != nil {
		return err
	}
	for twin := range grown {
		slices.SortFunc(u.repeats[twin], func(x, y repeat) int { return cmp.Or(cmp.Compare(x.at, y.at), cmp.Compare(x.key, y.key)) })
	}
	return tx.Each(`SELECT key, kind, at FROM reinforcements WHERE pass >= 0 AND `+where, args, sqldb.Three(func(key memory.Key, kind string, at int64) {
		uses := u.uses[key]
		uses.Add(memory.ReinforcementKind(kind), time.UnixMicro(at))
		u.uses[key] = uses
	}))
}

func (u *Usage) drop(keys []memory.Key) {
	twins := map[memory.Key]bool{}
	for _, key := range keys {
		if twin, merged := u.twinOf[key]; merged {
			twins[twin] = true
		}
		delete(u.twinOf, key)
		delete(u.scores, key)
		delete(u.uses, key)
	}
	for twin := range twins {
		u.repeats[twin] = slices.DeleteFunc(u.repeats[twin], func(r repeat) bool { return u.twinOf[r.key] != twin })
	}
}

// Of returns the worth of a message, leaving out any facts that it states. One
// that is not yet encoded is read plainly on the spot.
func (u *Usage) Of(e memory.Episode) importance.Memory {
	score, encoded := u.scores[e.Key]
	if !encoded {
		score = meritOf(importance.Passages(e.Message)...)
	}
	m := score.given(importance.Memory{Kind: importance.KindOf(e.Message), Said: e.Time, Repeats: len(u.repeats[e.Key]), Uses: u.uses[e.Key]})
	if m.Repeats > 0 {
		m.Said = time.UnixMicro(max(e.Time.UnixMicro(), u.repeats[e.Key][m.Repeats-1].at))
	}
	return m
}

// Uses returns what has happened to a message.
func (u *Usage) Uses(key memory.Key) importance.Uses { return u.uses[key] }

// Repeats returns the first few messages that were merged into one.
func (u *Usage) Repeats(key memory.Key, limit int) []memory.Key {
	return each.Map(u.repeats[key][:min(limit, len(u.repeats[key]))], func(r repeat) memory.Key { return r.key })
}

// Worth is [Usage.Of] with what the message's facts add.
func (u *Usage) Worth(facts semantic.Views, e memory.Episode) importance.Memory {
	worth := u.Of(e)
	if worth.Pinned {
		worth.Kind = importance.Rule
	}
	for _, f := range facts.Footings(e.Key) {
		if f.Remark || !f.Holds() {
			continue
		}
		if f.Kind == memory.FactRule || f.Pinned {
			worth.Kind = importance.Rule
		} else if worth.Kind != importance.Rule {
			worth.Kind = importance.Fact
		}
		worth.Open = worth.Open || f.Kind == memory.FactGoal || f.Kind == memory.FactCommitment
	}
	return worth
}

// UsagePart holds a user's [Usage] in memory.
var UsagePart = &mind.Part[Usage]{CatchUp: (*Usage).CatchUp, Bytes: (*Usage).Bytes}
