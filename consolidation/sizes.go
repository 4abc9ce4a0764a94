package consolidation

import (
	"cmp"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// sizes measures a user's memories up to a key. Active includes gists and summaries.
// Only a pass changes those figures without marking an erasure, so it keeps them for the next.
type sizes struct {
	episodic.Sizes
	through memory.Key
}

// measure returns a user's sizes. It reads only what is new, unless there was an erasure since the last pass.
func measure(tx *sqldb.Tx, user journal.User) (z sizes, err error) {
	err = tx.Row(`SELECT through, active, said, people FROM sizes WHERE user_id = ? AND erasures = ?`, user.ID, user.Erasures).
		Scan(&z.through, &z.Active, &z.Said, &z.SaidByPeople)
	return z, cmp.Or(sqldb.IgnoreMissing(err), z.catchUp(tx, user))
}

// A measurement is the sizes of a user, who is as they were then.
type measurement struct {
	user journal.User
	sizes
}

// peopleShare returns how much of a user's text people said. From an erasure until the next pass
// [measure] reads all of it, and a page of strengths asks many times, so the last answer is built on.
func (c *Consolidator) peopleShare(tx *sqldb.Tx, user journal.User) (share float64, err error) {
	m := measurement{user: user}
	if last := c.measured.Load(); last != nil && last.user.ID == user.ID && last.user.Erasures == user.Erasures && last.through <= user.LastKey {
		m.sizes = last.sizes
		err = m.catchUp(tx, user)
	} else {
		m.sizes, err = measure(tx, user)
	}
	if err == nil {
		c.measured.Store(&m)
	}
	return m.PeopleShare(), err
}

// catchUp adds the user's later memories.
func (z *sizes) catchUp(tx *sqldb.Tx, user journal.User) error {
	messages, err := episodic.Measure(tx, user.ID, z.through)
	if err != nil {
		return err
	}
	summaries, err := semantic.SummaryChars(tx, user.ID, z.through, nil)
	z.Active, z.Said, z.SaidByPeople = z.Active+messages.Active+summaries, z.Said+messages.Said, z.SaidByPeople+messages.SaidByPeople
	z.through = user.LastKey
	return err
}

func (z *sizes) save(w *journal.Write) error {
	return w.Exec(`INSERT INTO sizes (user_id, erasures, through, active, said, people) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (user_id) DO UPDATE
		SET erasures = excluded.erasures, through = excluded.through, active = excluded.active, said = excluded.said, people = excluded.people`,
		w.User.ID, w.User.Erasures, w.User.LastKey, z.Active, z.Said, z.SaidByPeople)
}
