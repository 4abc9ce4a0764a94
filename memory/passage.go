package memory

import (
	"slices"
	"time"
)

// A Span is a range of bytes in a memory's text.
type Span struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Overlaps reports whether two spans share a byte.
func (s Span) Overlaps(other Span) bool { return s.Start < other.End && other.Start < s.End }

// A Passage is a run of whole sentences with its embedding.
type Passage struct {
	Span
	Vector []int8
}

// A Match is a passage that the vector index found, with its cosine.
type Match struct {
	Key Key
	Span
	Score float32
}

// A Filter narrows a search. Every index applies it the same way.
type Filter struct {
	// Project admits that project's memories beside those that have none.
	Project string
	// Also admits a second project's.
	Also string
	// AllProjects admits every project's.
	AllProjects bool
	// Tags admits only memories that have all of them.
	Tags []string
	// AsOf, unless zero, hides what was said after it.
	AsOf time.Time
}

// Sees reports whether the memories of a project may pass.
func (f Filter) Sees(project string) bool {
	return project == "" || project == f.Project || project == f.Also || f.AllProjects
}

// Admits reports whether a memory with this project, tags and time passes.
func (f Filter) Admits(project string, tags []string, at time.Time) bool {
	if !f.Sees(project) {
		return false
	}
	for _, tag := range f.Tags {
		if !slices.Contains(tags, tag) {
			return false
		}
	}
	return f.AsOf.IsZero() || !at.After(f.AsOf)
}
