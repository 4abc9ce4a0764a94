package feed

import (
	"context"
	"errors"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/outbox"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// Rebuild empties the indexes and fills them again. After an interruption it goes on from where it was.
func (s *Servers) Rebuild(ctx context.Context) (memory.Rebuilt, error) {
	rebuilt := memory.Rebuilt{Indexes: []string{}}
	for _, f := range s.indexes {
		if err := s.rebuild(ctx, f); err != nil {
			return rebuilt, err
		}
		rebuilt.Indexes = append(rebuilt.Indexes, string(f.Sink))
	}
	return rebuilt, nil
}

func (s *Servers) rebuild(ctx context.Context, f *outbox.Feeder) error {
	// The setting says that the index was emptied; the cursors say how far it has been filled.
	setting := "rebuilding " + string(f.Sink)
	mark := func(value string) error {
		return s.db.Write(ctx, func(tx *sqldb.Tx) error { return sqldb.SetSetting(tx, setting, value) })
	}
	var begun string
	var waiting int
	err := s.db.Read(ctx, func(tx *sqldb.Tx) (err error) {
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
		err = s.drain(ctx, f)
	}
	if err != nil {
		return err
	}
	return mark("")
}

// Drain sends every index all that waits for it.
func (s *Servers) Drain(ctx context.Context) error {
	return errors.Join(each.Map(s.indexes, func(f *outbox.Feeder) error { return s.drain(ctx, f) })...)
}

// drain sends one server all that waits for it, and tells Progress.
func (s *Servers) drain(ctx context.Context, f *outbox.Feeder) error {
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
		s.tasks.Warn(ctx, "count what waits", s.db.Read(ctx, func(tx *sqldb.Tx) error {
			waiting, err := f.Sink.Waiting(tx)
			if total = max(total, waiting); err == nil && waiting > 0 {
				s.Progress(task, int64(total-waiting), int64(total))
			}
			return err
		}))
	}
	if err := f.Drain(ctx, report); err != nil {
		return err
	}
	if total > 0 {
		s.Progress(task, int64(total), int64(total))
	}
	return nil
}

// EmptyVectors removes the index of vectors from its server, if there is one.
func (s *Servers) EmptyVectors(ctx context.Context) error {
	if s.vectors == nil {
		return nil
	}
	return s.vectors.Empty(ctx)
}
