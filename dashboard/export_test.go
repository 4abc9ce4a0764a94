package dashboard

import (
	"maps"
	"slices"
	"time"
)

// MaxDemos is how many scratch stores a server holds.
const MaxDemos = maxDemos

// Hurry makes demos short, with a pause after each batch.
func (h *Handler) Hurry(pace time.Duration) { h.demos.plan.Messages, h.demos.pace = 120, pace }

// ExpireAfter sets how long a demo's store is kept.
func (h *Handler) ExpireAfter(lifetime time.Duration) { h.demos.lifetime = lifetime }

// AwaitDemos returns once every demo's store is gone.
func (h *Handler) AwaitDemos() { h.demos.running.Wait() }

// Pages returns the name of each page's template.
func Pages() []string { return slices.Sorted(maps.Keys(templates())) }
