package semantic

import (
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/mind"
	"github.com/rem-rag/remrag/internal/store/sqldb"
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
