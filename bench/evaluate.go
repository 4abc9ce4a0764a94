package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// Options says how to evaluate. The zero value runs everything, with the local model.
type Options struct {
	// Engine gives the models, redaction, rules, logger and progress. Its stores
	// are never opened. Its LLM, if any, only writes and grades answers.
	Engine engine.Config
	// K is how many sources count for recall. The default is 10.
	K int
	// MaxChars is every system's budget. The default is 2,000.
	MaxChars int
	Effort   memory.Effort
	// SleepDays is how long after the questions the sleep is dated. The default is 180.
	SleepDays int
	// Users, unless 0, keeps only so many of the set's first users.
	Users int
	// HeldOut ranks each user's memories with weights that were fitted without that user.
	HeldOut                  bool
	NoBaselines, NoAblations bool
	// Blocks, if set, gets a line of JSON for each question and system.
	Blocks io.Writer
}

const (
	defaultSleepDays = 180
	ingestBatch      = 500
	maxK             = 100
)

// ablated are the signals that are switched off in turn, after sleep.
var ablated = []memory.Signal{
	memory.SignalVectors, memory.SignalKeywords, memory.SignalGraph, memory.SignalFacts, memory.SignalImportance, memory.SignalArchive,
}

func (o Options) withDefaults() (Options, error) {
	o.K, o.MaxChars = cmp.Or(o.K, defaultK), cmp.Or(o.MaxChars, defaultMaxChars)
	o.Effort, o.SleepDays = cmp.Or(o.Effort, memory.EffortFast), cmp.Or(o.SleepDays, defaultSleepDays)
	if o.Engine.Progress == nil {
		o.Engine.Progress = func(string, int64, int64) {}
	}
	for _, setting := range []struct {
		name        string
		value, most int
	}{{"k", o.K, maxK}, {"max-chars", o.MaxChars, 1_000_000}, {"sleep-days", o.SleepDays, 36_500}, {"users", o.Users, mostMessages}} {
		if setting.value < 0 || setting.value > setting.most {
			return o, memory.Errorf(memory.ErrInvalid, setting.name, "%d is out of range; give from 1 to %d", setting.value, setting.most)
		}
	}
	if o.Effort != memory.EffortFast && o.Effort != memory.EffortDeep {
		return o, memory.Errorf(memory.ErrInvalid, "effort", "%.40q is unknown; use fast or deep", o.Effort)
	}
	return o, nil
}

// firstUsers returns the part of the set that belongs to its first n users.
func (s *Set) firstUsers(n int) *Set {
	users := s.users()
	if n == 0 || n >= len(users) {
		return s
	}
	part := *s
	part.Messages = slices.DeleteFunc(slices.Clone(s.Messages), func(m memory.Message) bool { return !slices.Contains(users[:n], m.User) })
	part.Questions = slices.DeleteFunc(slices.Clone(s.Questions), func(q Question) bool { return !slices.Contains(users[:n], q.User) })
	return &part
}

// Evaluate stores a set in a temporary folder, and puts its questions to remrag
// before and after a sleep, to the baselines, and to remrag without each signal.
func Evaluate(ctx context.Context, set *Set, o Options) (report *Report, err error) {
	set = set.firstUsers(max(o.Users, 0))
	if o, err = o.withDefaults(); err != nil {
		return nil, err
	}
	if err := set.validate(); err != nil {
		return nil, fmt.Errorf("set %s: %w", set.Name, err)
	}
	x, err := newExam(set, o)
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "remrag-eval-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()

	// The store is copied before any question, so that none can tell sleep what to keep.
	awake, slept := filepath.Join(folder, "awake"), filepath.Join(folder, "slept")
	err = x.withStore(ctx, awake, 0, func(e *engine.Engine) error {
		if err := x.fill(ctx, e); err != nil {
			return err
		}
		if _, err := e.Backup(ctx, slept); err != nil {
			return err
		}
		return x.sit(ctx, groupRemrag, x.system("remrag", e))
	})
	if err == nil {
		err = x.withStore(ctx, slept, 1, func(e *engine.Engine) error { return x.afterSleep(ctx, e) })
	}
	if err != nil {
		return nil, err
	}
	store := &x.report.Store
	store.Compression, store.Disk = ratio(store.ActiveChars[0], store.ActiveChars[1], 2), ratio(store.DiskBytes[0], store.DiskBytes[1], 2)
	return x.report, nil
}

// withStore runs fn on the store in a folder, and then notes its size: before sleep for phase 0, after it for 1.
func (x *exam) withStore(ctx context.Context, folder string, phase int, fn func(*engine.Engine) error) error {
	given := x.Engine
	e, err := engine.Open(ctx, engine.Config{
		Dir: folder, Embedding: given.Embedding, Embedder: given.Embedder, Reranker: given.Reranker, Reader: given.Reader, Redaction: given.Redaction,
		Rules: given.Rules, Logger: given.Logger, Progress: given.Progress, Sleep: engine.Sleep{Every: -1}, ShortLived: true,
	})
	if err != nil {
		return err
	}
	var stats memory.Stats
	if err = fn(e); err == nil {
		stats, err = e.Stats(ctx, memory.Scope{})
	}
	if err := errors.Join(err, e.Close()); err != nil {
		return err
	}
	x.report.Model, x.report.Store.ActiveChars[phase] = stats.Model, stats.ActiveChars
	return filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			x.report.Store.DiskBytes[phase] += info.Size()
		}
		return err
	})
}

func (x *exam) fill(ctx context.Context, e *engine.Engine) error {
	start, done, pending := time.Now(), 0, 0
	for batch := range slices.Chunk(x.set.Messages, ingestBatch) {
		receipt, err := e.Remember(ctx, batch...)
		if err != nil {
			return fmt.Errorf("store the messages from number %d on: %w", done+1, err)
		}
		done, pending = done+len(batch), pending+receipt.Pending
		x.Engine.Progress("storing "+x.set.Name, int64(done), int64(len(x.set.Messages)))
	}
	if pending > 0 {
		x.warn("%d messages got no vectors, so they are found by keyword alone", pending)
	}
	x.report.Store.IngestPerSecond = ratio(float64(done), time.Since(start).Seconds(), 0)
	return nil
}

func (x *exam) afterSleep(ctx context.Context, e *engine.Engine) error {
	if err := x.sleep(ctx, e); err != nil {
		return err
	}
	if err := x.sit(ctx, groupRemrag, x.system("remrag after sleep", e)); err != nil {
		return err
	}
	if !x.NoBaselines {
		if err := x.sitBaselines(ctx, e.Embedder()); err != nil {
			return err
		}
	}
	if x.NoAblations {
		return nil
	}
	if err := each.Try(ablated, func(signal memory.Signal) error {
		return x.sit(ctx, groupAblation, x.system("without "+string(signal), e, signal))
	}); err != nil {
		return err
	}
	unslept := x.report.Rows[0]
	unslept.System, unslept.Group = "without sleep", groupAblation
	x.report.Rows = append(x.report.Rows, unslept)
	return nil
}

func (x *exam) sleep(ctx context.Context, e *engine.Engine) error {
	asked := map[string]time.Time{}
	for _, q := range x.set.Questions {
		asked[q.User] = q.Time
	}
	start := time.Now()
	for _, user := range x.set.users() {
		if asked[user].IsZero() {
			continue
		}
		pass, err := e.Consolidate(ctx, memory.SleepRequest{User: user, Now: asked[user].AddDate(0, 0, x.SleepDays)})
		if err != nil {
			return fmt.Errorf("sleep: %w", err)
		}
		if !pass.Contract.OK {
			x.warn("the sleep of user %q broke its contract, and changed nothing", user)
		}
	}
	x.report.Store.SleepSeconds = rounded(time.Since(start).Seconds(), 2)
	return nil
}

func (x *exam) sitBaselines(ctx context.Context, embedder memory.Embedder) error {
	if embedder != nil {
		embedder = &reporting{Embedder: embedder, progress: x.Engine.Progress, total: len(x.set.Messages)}
	}
	systems, err := Baselines(ctx, x.set.Messages, embedder)
	if err != nil && ctx.Err() == nil {
		x.warn("vector search is left out: %v", err)
		systems, err = Baselines(ctx, x.set.Messages, nil)
	}
	return cmp.Or(err, each.Try(systems, func(system System) error { return x.sit(ctx, groupBaseline, system) }))
}

// reporting is an embedder that tells of its progress.
type reporting struct {
	memory.Embedder
	progress    memory.Progress
	done, total int
}

func (r *reporting) EmbedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	r.done += len(texts)
	defer r.progress("embedding the raw chat", int64(r.done), int64(r.total))
	return r.Embedder.EmbedDocuments(ctx, texts)
}
