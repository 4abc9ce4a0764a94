package semantic

import (
	"time"

	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// The indexes that are held in memory for a user. The linker is loaded only to encode.
var (
	LedgerPart = &mind.Part[Ledger]{CatchUp: (*Ledger).CatchUp, Bytes: (*Ledger).Bytes}
	LinkerPart = &mind.Part[Linker]{CatchUp: (*Linker).CatchUp, Bytes: (*Linker).Bytes}
	ScanPart   = &mind.Part[Scan]{CatchUp: (*Scan).catchUp, Bytes: (*Scan).Bytes}
)

func (s *Scan) catchUp(tx *sqldb.Tx, d journal.Delta) error {
	s.Remove(d.Keys...)
	return ChangedEncodings(tx, d, s.Put)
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
	for _, all := range l.claims {
		for _, c := range all {
			for _, due := range [...]time.Time{c.begins().Add(-clockSkew), c.Until} {
				if due.After(now) && (next.IsZero() || due.Before(next)) {
					next = due
				}
			}
		}
	}
	return next
}
