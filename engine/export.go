package engine

import (
	"bufio"
	"context"
	"encoding/json"
	"io"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/importer"
	"github.com/rem-rag/remrag/internal/journal"
	"github.com/rem-rag/remrag/internal/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// Export writes a user's messages as JSON Lines, from one snapshot.
func (e *Engine) Export(ctx context.Context, w io.Writer, owner memory.Owner) error {
	buffered := bufio.NewWriter(w)
	encoder := json.NewEncoder(buffered)
	encoder.SetEscapeHTML(false)
	err := e.read(ctx, owner.User, func(tx *sqldb.Tx, user journal.User) error {
		for key := memory.Key(0); ; {
			episodes, err := episodic.After(tx, user, key, 100)
			if err != nil || len(episodes) == 0 {
				return err
			}
			for _, episode := range episodes {
				if err := encoder.Encode(episode.Message); err != nil {
					return err
				}
				key = episode.Key
			}
		}
	})
	if err != nil {
		return err
	}
	return buffered.Flush()
}

func (p *importPass) restore(_ context.Context, r importer.Record) error {
	return invalid(importer.KindField, "%.40q is no kind of line that this release knows; upgrade remrag", r.Kind)
}
