package engine

import (
	"context"
	"errors"
	"time"

	"github.com/rem-rag/remrag/internal/store/outbox"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// Rebuild empties the indexes that are on servers, for every tenant, and fills
// them again from the record. It embeds nothing. Queries stay right meanwhile,
// and after an interruption it goes on from where it was.
func (e *Engine) Rebuild(ctx context.Context) (memory.Rebuilt, error) {
	rebuilt := memory.Rebuilt{Indexes: []string{}}
	for _, f := range e.feeders.indexes {
		if err := e.rebuild(ctx, f); err != nil {
			return rebuilt, err
		}
		rebuilt.Indexes = append(rebuilt.Indexes, string(f.Sink))
	}
	return rebuilt, nil
}

func (e *Engine) rebuild(ctx context.Context, f *outbox.Feeder) error {
	// The setting says that the index was emptied; the cursors say how far it has been filled.
	setting := "rebuilding " + string(f.Sink)
	mark := func(value string) error {
		return e.db.Write(ctx, func(tx *sqldb.Tx) error { return sqldb.SetSetting(tx, setting, value) })
	}
	var begun string
	var waiting int
	err := e.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
		if begun, err = sqldb.Setting(tx, setting); err == nil {
			waiting, err = f.Sink.Waiting(tx)
		}
		return err
	})
	// With nothing waiting, other processes have finished the last rebuild, and this is a new one.
	if err == nil && (begun == "" || waiting == 0 || errors.Is(f.Link.Check(ctx), memory.ErrConflict)) {
		if err = f.Empty(ctx); err == nil {
			err = mark("yes")
		}
	}
	if err == nil {
		err = e.drain(ctx, f)
	}
	if err != nil {
		return err
	}
	return mark("")
}

// drainAll sends every index all that waits for it.
func (e *Engine) drainAll(ctx context.Context) error {
	var errs []error
	for _, f := range e.feeders.indexes {
		errs = append(errs, e.drain(ctx, f))
	}
	return errors.Join(errs...)
}

// drain sends one server all that waits for it, and tells Config.Progress.
func (e *Engine) drain(ctx context.Context, f *outbox.Feeder) error {
	if err := f.Link.Check(ctx); err != nil {
		return err
	}
	if err := f.Prepare(ctx); err != nil {
		return err
	}
	task, total := "sending "+string(f.Sink), 0
	var reported time.Time
	report := func() {
		if time.Since(reported) < time.Second {
			return
		}
		reported = time.Now()
		e.warn(ctx, "count what waits", e.db.Read(ctx, func(tx *sqldb.Tx) error {
			waiting, err := f.Sink.Waiting(tx)
			if total = max(total, waiting); err == nil && waiting > 0 {
				e.cfg.Progress(task, int64(total-waiting), int64(total))
			}
			return err
		}))
	}
	if err := f.Drain(ctx, report); err != nil {
		return err
	}
	if total > 0 {
		e.cfg.Progress(task, int64(total), int64(total))
	}
	return nil
}
