package semantic

import (
	"context"
	"time"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/table"
	"github.com/rem-rag/remrag/memory"
)

// The indexes that are held for a user. The linker is loaded only to encode.
var (
	LedgerPart = &mind.Part[Ledger]{
		CatchUp: (*Ledger).CatchUp, Bytes: (*Ledger).Bytes,
		File: "facts", Table: func(l *Ledger) table.Stored { return &l.table }, Opened: (*Ledger).forgetReadings,
	}
	LinkerPart = &mind.Part[Linker]{CatchUp: (*Linker).CatchUp, Bytes: (*Linker).Bytes}
	ScanPart   = &mind.Part[Scan]{
		CatchUp: (*Scan).catchUp, Bytes: (*Scan).Bytes, File: "vectors", Table: func(s *Scan) table.Stored { return &s.table },
	}
)

func (s *Scan) catchUp(tx *sqldb.Tx, d journal.Delta) error {
	var records []table.Record[scanRow]
	err := ChangedEncodings(tx, d, func(e Encoding) { records = appendRecords(records, e) })
	if err == nil {
		s.table.Put(d.Keys, records)
	}
	return err
}

// A LedgerCopy is taken before a write, so that other writers need not wait while that loads a whole history.
// The zero value is of no user.
type LedgerCopy struct {
	user  journal.User
	table table.Table[int32]
}

// CopyLedger takes a copy from the user's mind.
func CopyLedger(ctx context.Context, minds *mind.Cache, user journal.User) (LedgerCopy, error) {
	m, err := minds.Hold(ctx, user, LedgerPart)
	if err != nil {
		return LedgerCopy{}, err
	}
	defer m.Release()
	return LedgerCopy{user, LedgerPart.Of(m).table.Clone()}, nil
}

// In returns the ledger as w sees it. If the copy is of w's user, it reads only what has changed since.
func (c *LedgerCopy) In(w *journal.Write) (*Ledger, error) {
	if c.user.ID != w.User.ID {
		return LoadLedger(w.Tx, w.User)
	}
	d, err := journal.Since(w.Tx, w.User, c.user.Seq)
	if err != nil {
		return nil, err
	}
	ledger := &Ledger{table: c.table.Clone()}
	return ledger, ledger.CatchUp(w.Tx, d)
}

// A FactCounter remembers each user's counts until their facts change, since counting takes their whole ledger.
type FactCounter struct{ memo mind.Memo[int64, factCount] }

type factCount struct {
	facts, open int
	// until is when a claim next begins or lapses, or zero.
	until time.Time
}

// Count adds the owners' facts and open commitments, as of now, to stats.
func (c *FactCounter) Count(tx *sqldb.Tx, owners journal.Owners, now time.Time, stats *memory.Stats) error {
	epochs, err := FactEpochs(tx, owners)
	if err != nil {
		return err
	}
	for user, epoch := range epochs {
		count := func() (n factCount, err error) {
			ledger, err := LoadLedger(tx, journal.User{ID: user})
			if err == nil {
				n.facts, n.open = ledger.Views().At(now).Count()
				n.until = ledger.nextDue(now)
			}
			return n, err
		}
		n, err := c.memo.Get(user, epoch, count)
		if err == nil && !n.until.IsZero() && !now.Before(n.until) {
			c.memo.Drop(user)
			n, err = c.memo.Get(user, epoch, count)
		}
		if err != nil {
			return err
		}
		stats.Facts, stats.Commitments = stats.Facts+n.facts, stats.Commitments+n.open
	}
	return nil
}

// nextDue returns the first time after now at which a claim begins or lapses, or zero.
func (l *Ledger) nextDue(now time.Time) (next time.Time) {
	for _, a := range l.all() {
		for _, c := range a.claims {
			for _, due := range [...]time.Time{c.begins().Add(-clockSkew), c.Until} {
				if due.After(now) && (next.IsZero() || due.Before(next)) {
					next = due
				}
			}
		}
	}
	return next
}
