package consolidation

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/rem-rag/remrag/consolidation/importance"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// Usage holds what the strength of one user's messages depends on. The zero
// value is empty. Any number of goroutines may read it, but none while CatchUp runs.
type Usage struct {
	table   table.Table[usageRow]
	repeats map[memory.Key][]repeat // in the order said; it follows from the rows
}

// A usageRow is a message's merit, if it is encoded, and the message that it was
// merged into, if any. The record then has its time. Its body is its uses, if it has any.
type usageRow struct {
	merit
	twin    memory.Key
	encoded int64 // 1 or 0
}

// A repeat is a message that was merged into another.
type repeat struct {
	key memory.Key
	at  int64
}

// Bytes estimates the memory that u holds.
func (u *Usage) Bytes() int { return u.table.Bytes() + 128*len(u.repeats) }

// CatchUp drops the delta's keys and loads its rows.
func (u *Usage) CatchUp(tx *sqldb.Tx, d journal.Delta) error {
	var records []table.Record[usageRow]
	places, uses := map[memory.Key]int{}, map[memory.Key]importance.Uses{}
	of := func(key memory.Key) *table.Record[usageRow] {
		if _, known := places[key]; !known {
			places[key], records = len(records), append(records, table.Record[usageRow]{Key: key})
		}
		return &records[places[key]]
	}
	where, args := d.Where()
	err := cmp.Or(
		tx.Each(`SELECT key, content, upcoming FROM importance WHERE `+where, args, sqldb.Three(func(key memory.Key, content, upcoming int64) {
			of(key).Row = usageRow{merit: merit{content, upcoming}, encoded: 1}
		})),
		tx.Each(`SELECT key, twin, (SELECT at FROM messages m WHERE m.user_id = fades.user_id AND m.key = fades.key)
			FROM fades WHERE prior = 0 AND +twin > 0 AND `+where, args, sqldb.Three(func(key, twin memory.Key, at int64) {
			r := of(key)
			r.Row.twin, r.Time = twin, at
		})),
		tx.Each(`SELECT key, kind, at FROM reinforcements WHERE pass >= 0 AND `+where, args, sqldb.Three(func(key memory.Key, kind string, at int64) {
			sum := uses[key]
			sum.Add(memory.ReinforcementKind(kind), time.UnixMicro(at))
			uses[key] = sum
		})),
	)
	if err != nil {
		return err
	}
	for key, sum := range uses {
		of(key).Body = table.Encode(func(c *table.Coder) { codeUses(c, &sum) })
	}
	gone, come := u.table.Put(d.Keys, records)
	u.uncount(gone)
	u.count(slices.Values(come))
	return nil
}

func codeUses(c *table.Coder, u *importance.Uses) {
	for _, n := range [...]*int{&u.Used, &u.Wrong, &u.Recalled, &u.Restored} {
		table.Int(c, n)
	}
	table.Raw(c, &u.Pinned)
	table.Time(c, &u.Last)
}

func (u *Usage) count(records iter.Seq[table.Ref[usageRow]]) {
	if u.repeats == nil {
		u.repeats = map[memory.Key][]repeat{}
	}
	unsorted := map[memory.Key]bool{}
	for r := range records {
		if twin := r.Row().twin; twin != 0 {
			list := u.repeats[twin]
			if u.repeats[twin] = append(list, repeat{r.Key(), r.Time()}); len(list) > 0 && list[len(list)-1].at >= r.Time() {
				unsorted[twin] = true
			}
		}
	}
	for twin := range unsorted {
		slices.SortFunc(u.repeats[twin], func(x, y repeat) int { return cmp.Or(cmp.Compare(x.at, y.at), cmp.Compare(x.key, y.key)) })
	}
}

func (u *Usage) uncount(records []table.Ref[usageRow]) {
	keys, twins := map[memory.Key]bool{}, map[memory.Key]bool{}
	for _, r := range records {
		if twin := r.Row().twin; twin != 0 {
			keys[r.Key()], twins[twin] = true, true
		}
	}
	for twin := range twins {
		u.repeats[twin] = slices.DeleteFunc(u.repeats[twin], func(r repeat) bool { return keys[r.key] })
	}
}

// Of returns the worth of a message, leaving out any facts that it states. One
// that is not yet encoded is read plainly on the spot.
func (u *Usage) Of(e memory.Episode) importance.Memory {
	var score merit
	if r, found := u.table.Find(e.Key); found && r.Row().encoded == 1 {
		score = r.Row().merit
	} else {
		score = meritOf(importance.Passages(e.Message)...)
	}
	m := score.given(importance.Memory{Kind: importance.KindOf(e.Message), Said: e.Time, Repeats: len(u.repeats[e.Key]), Uses: u.Uses(e.Key)})
	if m.Repeats > 0 {
		m.Said = time.UnixMicro(max(e.Time.UnixMicro(), u.repeats[e.Key][m.Repeats-1].at))
	}
	return m
}

// Uses returns what has happened to a message.
func (u *Usage) Uses(key memory.Key) (uses importance.Uses) {
	if r, found := u.table.Find(key); found && len(r.Body()) > 0 {
		codeUses(table.Reader(r.Body()), &uses)
	}
	return uses
}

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
	facts.EachHolding(e.Key, func(kind memory.FactKind, pinned bool) {
		if kind == memory.FactRule || pinned {
			worth.Kind = importance.Rule
		} else if worth.Kind != importance.Rule {
			worth.Kind = importance.Fact
		}
		worth.Open = worth.Open || kind == memory.FactGoal || kind == memory.FactCommitment
	})
	return worth
}

// UsagePart holds a user's [Usage].
var UsagePart = &mind.Part[Usage]{
	CatchUp: (*Usage).CatchUp, Bytes: (*Usage).Bytes, File: "usage", Table: func(u *Usage) table.Stored { return &u.table },
	Opened: func(u *Usage) {
		u.repeats = nil
		u.count(u.table.All())
	},
}
