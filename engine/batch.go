package engine

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/encoder"
	"github.com/rem-rag/remrag/internal/store/batches"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// One commit takes this much of a batch, which keeps other writers waiting for about a tenth of a second.
const partMessages, partBytes = 1000, 4 << 20

// bulkMessages is the size from which a batch lets smaller writes go first.
const bulkMessages = 100

// A part is the messages of one commit, valid and redacted. It is stored as JSON, so its fields keep their names.
type part struct {
	Tenant   string
	Turns    bool
	Messages []memory.Message
	// positions are theirs in the batch.
	positions []int
}

// commit stores the messages at these positions, all or none.
func (e *Engine) commit(ctx context.Context, in *intake, positions []int) error {
	if err := journal.Purge(ctx, e.db, e.access.Tenant, each.Map(positions, func(i int) string { return in.messages[i].User })...); err != nil {
		return err
	}
	var parts []part
	for run := range each.Runs(positions, partMessages, partBytes, func(i int) int { return weight(in.messages[i]) }) {
		parts = append(parts, part{e.access.Tenant, in.turns, each.Map(run, func(i int) memory.Message { return in.messages[i] }), run})
	}
	if len(parts) == 1 {
		write := e.db.Write
		if len(positions) >= bulkMessages {
			write = e.db.WriteLong
		}
		return write(ctx, func(tx *sqldb.Tx) error { return e.storePart(tx, in, positions) })
	}
	if err := e.db.ReadLong(ctx, func(tx *sqldb.Tx) error { return e.checkIDs(tx, in, positions) }); err != nil {
		return err
	}
	in.accepted = true
	err := batches.Write(ctx, e.db, parts, func(tx *sqldb.Tx, p part) error { return e.storePart(tx, in, p.positions) })
	slices.SortFunc(in.jobs, encoder.CompareJobs)
	in.jobs = slices.Compact(in.jobs)
	return err
}

func weight(m memory.Message) int {
	text := m.Text
	m.Text = ""
	rest, _ := json.Marshal(m) // it is valid
	return len(text) + len(rest)
}

// checkIDs returns the conflict that storing these messages would meet.
func (e *Engine) checkIDs(tx *sqldb.Tx, in *intake, positions []int) error {
	type owner struct {
		journal.User
		off bool
	}
	owners, texts := map[string]owner{}, map[memory.Item]string{}
	for _, i := range positions {
		m := in.messages[i]
		if m.ID == "" {
			continue
		}
		o, found := owners[m.User]
		if !found {
			user, err := journal.Lookup(tx, e.access.Tenant, m.User)
			off, offErr := journal.SwitchedOff(tx, e.access.Tenant, m.User)
			if err = errors.Join(err, offErr); err != nil {
				return err
			}
			o = owner{user, off}
			owners[m.User] = o
		}
		if o.off {
			continue
		}
		stored, err := episodic.Known(tx, o.User, m)
		item := memory.Item{User: m.User, ID: m.ID}
		if earlier, twice := texts[item]; twice && !stored && earlier != m.Text {
			err = memory.Errorf(memory.ErrConflict, "id", "%q stands earlier in the batch with another text; give each message its own id", m.ID)
		}
		if texts[item] = m.Text; err != nil {
			return in.blame(err, i)
		}
	}
	return nil
}

// finishBatches stores what is left of those whose process died.
func (e *Engine) finishBatches(ctx context.Context) error {
	var in *intake
	return batches.Finish(ctx, e.db, func(tx *sqldb.Tx, p part) error {
		in = e.newIntake(p.Messages, storeOptions{turns: p.Turns})
		in.accepted = true
		positions := make([]int, len(p.Messages))
		for i := range positions {
			positions[i] = i
		}
		return e.As(Access{Tenant: p.Tenant}).storePart(tx, in, positions)
	}, func() {
		e.sendTurns(ctx, in)
		for _, warning := range in.receipt.Warnings {
			e.tasks.Logger.WarnContext(ctx, "in finishing an interrupted batch: "+warning)
		}
	})
}
