package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/rem-rag/remrag/bench"
	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/background"
	"github.com/rem-rag/remrag/internal/surface/demo"
	"github.com/rem-rag/remrag/internal/surface/httpapi"
	"github.com/rem-rag/remrag/memory"
)

// demoView is the Demo page and, as JSON, what its script polls for.
type demoView struct {
	growthView
	Running bool    `json:"running"`
	Status  string  `json:"status"`
	Share   float64 `json:"share"`

	Started  bool         `json:"-"`
	Offline  bool         `json:"-"`
	Report   *demo.Report `json:"-"`
	Messages int          `json:"-"`
	failure  error
}

// storedShare is how far the progress bar is once the history is stored.
const storedShare = 0.9

func (h *Handler) viewDemo(ctx context.Context, access engine.Access) (view demoView, err error) {
	view.Messages = demo.Messages
	run := h.demos.find(access)
	if run == nil {
		return view, nil
	}
	s := run.current()
	view.Started, view.Running = true, s.Report == nil && s.Failure == nil
	view.Offline, view.Report, view.failure = s.Offline, s.Report, s.Failure
	switch share := float64(s.Done) / float64(max(s.Total, 1)); s.Task {
	case demo.Remembering:
		view.Status, view.Share = fmt.Sprintf("Remembering: %s of %s", number(int(s.Done)), count(int(s.Total), "message")), storedShare*share
	case demo.Comparing:
		view.Status, view.Share = "Asking remrag and the raw chat the same questions", storedShare+(1-storedShare)*share
	case "":
		view.Status = "Getting ready"
	default:
		view.Status = "Downloading the embedding model: " + percent(share)
	}
	var growth memory.Growth
	scratch, release := h.demos.borrow(access)
	defer release()
	if scratch != nil {
		growth, err = scratch.Growth(ctx, memory.Owner{User: demo.User})
	}
	view.growthView = viewGrowth(growth)
	return view, err
}

// Profile returns the finished demo's profile.
func (d demoView) Profile() blockView { return viewBlock(d.Report.Profile) }

// Block returns a reply's lines, with those that decide it marked.
func (demoView) Block(reply demo.Reply) (block blockView) {
	for _, line := range reply.Lines {
		class := lineClass(line.Text)
		if line.Stale {
			class = "stale"
		} else if line.Needed {
			class = "needed"
		}
		block.Lines = append(block.Lines, blockLine{Text: line.Text, Class: class})
	}
	return block
}

func (h *Handler) demoPage(v *visit) (any, error) {
	view, err := h.viewDemo(v.ctx, v.engine.Access())
	if err != nil {
		return nil, err
	}
	return view, view.failure
}

func (h *Handler) demoLive(w http.ResponseWriter, r *http.Request) {
	if refusal, refused := httpapi.RefusalOf(r.Context()); refused {
		http.Error(w, refusal.Detail, refusal.Status)
		return
	}
	view, err := h.viewDemo(r.Context(), h.cfg.EngineOf(r.Context()).Access())
	if err != nil {
		status, detail := h.explain(r, err)
		http.Error(w, detail, status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(view) // the browser has gone
}

func (h *Handler) changeDemo(v *visit) (any, error) {
	access := v.engine.Access()
	if access.ReadOnly {
		return nil, memory.Errorf(memory.ErrForbidden, "key", "it is read-only, and a demo writes a scratch store; use one that may write")
	}
	switch v.Param("action") {
	case "start":
		own := engine.Config{Embedding: h.cfg.Embedding, Embedder: v.engine.Embedder(), Reader: h.cfg.Reader, Logger: h.cfg.Logger}
		if own.Embedder == nil {
			own.Embedding.Provider = "none"
		}
		return redirect(root + "demo?store=demo"), h.demos.start(access, own)
	case "discard":
		h.demos.discard(access)
		return redirect(root + "demo?done=discard"), nil
	}
	return nil, v.unknownAction()
}

// maxDemos bounds the scratch stores of one server.
const maxDemos = 4

// demos holds the scratch stores: at most one for each tenant, and for each user that a key is bound to.
type demos struct {
	logger   *slog.Logger
	plan     bench.Plan
	lifetime time.Duration
	// pace slows each batch down, so that the charts can be watched.
	pace time.Duration

	mu      sync.Mutex
	byOwner map[engine.Access]*demoRun
	closed  bool
	running sync.WaitGroup
}

func newDemos(logger *slog.Logger) *demos {
	return &demos{
		logger: logger, plan: bench.Plan{Seed: 1}, lifetime: time.Hour, pace: 120 * time.Millisecond,
		byOwner: map[engine.Access]*demoRun{},
	}
}

// A demoRun is one demo, from its start until its store is deleted.
type demoRun struct {
	cancel context.CancelFunc
	gone   chan struct{}

	// inUse is read-locked by each request that uses store, which is nil before it opens and once it closes.
	inUse sync.RWMutex
	store *demo.Store

	mu    sync.Mutex
	state demoState
}

// A demoState is how far a demo has come.
type demoState struct {
	Task        string
	Done, Total int64
	Offline     bool
	Report      *demo.Report
	Failure     error
}

func ownerOf(access engine.Access) engine.Access {
	return engine.Access{Tenant: access.Tenant, User: access.User}
}

func (d *demos) find(access engine.Access) *demoRun {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byOwner[ownerOf(access)]
}

// start begins a demo, unless the owner has one.
func (d *demos) start(access engine.Access, own engine.Config) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	owner := ownerOf(access)
	switch {
	case d.byOwner[owner] != nil:
		return nil
	case d.closed || len(d.byOwner) >= maxDemos:
		return memory.Errorf(memory.ErrUnavailable, "demo", "this server has no room for another; try again later, or run `remrag demo --serve`")
	}
	ctx, cancel := context.WithTimeout(context.Background(), d.lifetime)
	run := &demoRun{cancel: cancel, gone: make(chan struct{})}
	d.byOwner[owner] = run
	d.running.Go(func() {
		defer cancel()
		if err := d.live(ctx, run, own); err != nil {
			d.logger.Warn("could not delete a demo's store", "error", err)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.byOwner, owner)
		close(run.gone)
	})
	return nil
}

// live plays a demo, keeps its store until ctx ends, and deletes it.
func (d *demos) live(ctx context.Context, run *demoRun, own engine.Config) error {
	own.Progress = func(task string, done, total int64) {
		run.update(func(s *demoState) { s.Task, s.Done, s.Total = task, done, total })
		if task == demo.Remembering {
			_ = background.Pause(ctx, d.pace) // Play notices the end
		}
	}
	store, err := demo.Open(ctx, own)
	var report demo.Report
	if err == nil {
		run.setStore(store)
		run.update(func(s *demoState) { s.Offline = store.Offline != nil })
		report, err = store.Play(ctx, d.plan, own.Progress)
	}
	if err == nil {
		run.update(func(s *demoState) { s.Report = &report })
	} else if !errors.Is(ctx.Err(), context.Canceled) {
		run.update(func(s *demoState) { s.Failure = err })
	}
	<-ctx.Done()
	if store == nil {
		return nil
	}
	run.setStore(nil)
	return store.Close()
}

func (r *demoRun) setStore(store *demo.Store) {
	r.inUse.Lock()
	defer r.inUse.Unlock()
	r.store = store
}

func (r *demoRun) update(change func(*demoState)) demoState {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.state)
	return r.state
}

func (r *demoRun) current() demoState { return r.update(func(*demoState) {}) }

// borrow returns the owner's scratch engine, or nil. It stays open until release is called.
func (d *demos) borrow(access engine.Access) (e *engine.Engine, release func()) {
	run := d.find(access)
	if run == nil {
		return nil, func() {}
	}
	run.inUse.RLock()
	if run.store != nil {
		e = run.store.Engine.As(engine.Access{ReadOnly: access.ReadOnly})
	}
	return e, run.inUse.RUnlock
}

// discard returns once the owner's store, if any, is deleted.
func (d *demos) discard(access engine.Access) {
	if run := d.find(access); run != nil {
		run.cancel()
		<-run.gone
	}
}

func (d *demos) close() {
	d.mu.Lock()
	d.closed = true
	for _, run := range d.byOwner {
		run.cancel()
	}
	d.mu.Unlock()
	d.running.Wait()
}
