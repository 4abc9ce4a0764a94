package encoder

import (
	"context"

	"github.com/rem-rag/remrag/internal/reader"
)

// Read reads turns with the learned reader or, where there is none or it fails, with the plain one.
func (e *Encoder) Read(ctx context.Context, turns ...reader.Turn) ([]reader.Reading, error) {
	if e.Reader != nil {
		readings, err := e.Reader.Read(ctx, turns)
		if err == nil || ctx.Err() != nil {
			return readings, err
		}
		e.Tasks.Warn(ctx, "use the reader's model, so only plain wording is understood", err)
	}
	return reader.Plain{}.Read(ctx, turns)
}

// read gives each message its reading.
func (r *run) read(ctx context.Context, batch []message) error {
	turns := make([]reader.Turn, len(batch))
	for i, m := range batch {
		turns[i] = m.turn()
	}
	readings, err := r.Read(ctx, turns...)
	for i := range readings {
		batch[i].reading = readings[i]
	}
	return err
}

func (m message) turn() reader.Turn { return reader.Turn{Message: m.Message, Before: m.before} }
