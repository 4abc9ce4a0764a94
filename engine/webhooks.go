package engine

import (
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/store/webhook"
	"github.com/rem-rag/remrag/memory"
)

// Webhooks names the URLs that are told when a message is stored, a fact is
// replaced or a sleep has finished.
type Webhooks struct {
	URLs []string
	// Secret signs each request.
	Secret string
}

// emitStored queues events within the write that causes them. They hold ids, no text.
func (e *Engine) emitStored(w *journal.Write, episodes []memory.Episode) error {
	if len(e.receivers) == 0 {
		return nil
	}
	return each.Try(episodes, func(m memory.Episode) error {
		about := map[string]any{"id": m.ID, "ref": m.Ref, "session": m.Session, "role": m.Role}
		return webhook.Emit(w, e.receivers, "message.stored", about, e.now())
	})
}

func (e *Engine) countWebhooks(tx *sqldb.Tx, backlogs map[string]int) error {
	for _, r := range e.receivers {
		n, err := r.Waiting(tx)
		if err != nil {
			return err
		}
		backlogs["webhooks"] += n
	}
	return nil
}
