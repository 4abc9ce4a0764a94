package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/rem-rag/remrag/engine"
	"github.com/rem-rag/remrag/internal/surface/demo"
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
		block.Lines = append(block.Lines, blockLine{line.Text, class})
	}
	return block
}

func (h *Handler) demoPage(v *visit) (any, error) {
	if v.Param("store") == "demo" {
		v.User = "" // the menu leads back to the real store, where the demo's user is nobody
	}
	view, err := h.viewDemo(v.ctx, v.engine.Access())
	if err != nil {
		return nil, err
	}
	return view, view.failure
}

func (h *Handler) demoLive(w http.ResponseWriter, r *http.Request) {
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
		return v.done("demo", ""), h.demos.start(access, own)
	case "discard":
		h.demos.discard(access)
		return v.done("demo", ""), nil
	}
	return nil, v.unknownAction()
}
