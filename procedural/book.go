package procedural

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/store/ids"
	"github.com/rem-rag/remrag/memory"
)

const (
	// maxViews is how many filters a book keeps the procedures of.
	maxViews = 8
	// Up to alwaysSettled runs are clustered anew at every change. Beyond that
	// they are when their number changes in its first settledBits bits, so a new
	// run costs the same on average however many there are.
	alwaysSettled, settledBits = 256, 5
	// unsettled is how many of the latest runs, which may still be growing, are then left out.
	unsettled = 16
	// noteOverhead is what a note is reckoned to cost beyond its text, with its share of a run.
	noteOverhead = 400
)

// A Book holds one user's notes. The zero value is empty. Any number of
// goroutines may read it while none calls [Book.CatchUp].
type Book struct {
	notes map[memory.Key]*Note
	told  map[memory.Key]*Note
	clues map[memory.Key]*Note // of edits and failures
	bytes int

	mu       sync.Mutex // guards what readers work out, from here on
	sessions map[sessionKey]*session
	views    map[string]*view
	vectors  map[string][]int8 // by description
}

type sessionKey struct{ project, name string }

type session struct {
	notes map[memory.Key]*Note
	runs  []*run // of all its notes; nil until they are cut
}

// A view is the procedures that one filter admits.
type view struct {
	current bool
	entries []*entry
	// What follows is kept for reuse after a change.
	settled *clustering
	habits  habits
	learned map[*run]learned // by first run
}

type learned struct {
	runs  []*run
	entry *entry // nil if the runs follow no procedure
}

// Bytes estimates the book's size in memory.
func (b *Book) Bytes() int { return b.bytes }

func (n *Note) size() int {
	return noteOverhead + 2*len(n.request) + 32*len(n.steps) + 1024*len(n.told)
}

func (b *Book) remove(keys []memory.Key) {
	for _, key := range keys {
		n := b.notes[key]
		if n == nil {
			continue
		}
		at := sessionKey{n.project, n.session}
		delete(b.notes, key)
		delete(b.told, key)
		delete(b.clues, key)
		delete(b.sessions[at].notes, key)
		if b.sessions[at].runs = nil; len(b.sessions[at].notes) == 0 {
			delete(b.sessions, at)
		}
		b.bytes -= n.size()
		b.outdate()
	}
}

func (b *Book) put(notes []*Note) {
	if b.notes == nil {
		b.notes, b.told, b.sessions = map[memory.Key]*Note{}, map[memory.Key]*Note{}, map[sessionKey]*session{}
		b.clues = map[memory.Key]*Note{}
	}
	for _, n := range notes {
		b.remove([]memory.Key{n.key})
		at := sessionKey{n.project, n.session}
		if b.sessions[at] == nil {
			b.sessions[at] = &session{notes: map[memory.Key]*Note{}}
		}
		b.notes[n.key], b.sessions[at].notes[n.key], b.sessions[at].runs = n, n, nil
		if n.kind == kindTold {
			b.told[n.key] = n
		} else if n.kind > kindTold {
			b.clues[n.key] = n
		}
		if n.kind == kindFailure {
			n.symptom = each.Set(n.steps)
		}
		b.bytes += n.size()
		b.outdate()
	}
}

func (b *Book) outdate() {
	for _, v := range b.views {
		v.current = false
	}
}

// admitted returns the notes that pass a filter, in order.
func admitted(notes map[memory.Key]*Note, f memory.Filter) []*Note {
	list := each.Where(slices.Collect(maps.Values(notes)), func(n *Note) bool { return f.Admits(n.project, n.tags, n.time) })
	slices.SortFunc(list, compareNotes)
	return list
}

// runsOf returns a session's runs as a filter sees them. The caller holds b.mu.
func (s *session) runsOf(project string, f memory.Filter) []*run {
	switch {
	case project != "" && project != f.Project:
		return nil
	case len(f.Tags) > 0 || !f.AsOf.IsZero():
		return cutRuns(admitted(s.notes, f))
	case s.runs == nil:
		s.runs = cutRuns(admitted(s.notes, f))
	}
	return s.runs
}

// entries returns the procedures that a filter admits: those told, newest
// first, and then those learned, best supported first.
func (b *Book) entries(f memory.Filter) []*entry {
	if f.AllProjects {
		return b.everywhere(f)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	name := fmt.Sprintf("%q %q %d", f.Project, f.Tags, f.AsOf.UnixMicro())
	v := b.views[name]
	if v == nil {
		if b.views == nil || len(b.views) == maxViews {
			b.views = map[string]*view{}
		}
		v = new(view)
		b.views[name] = v
	}
	if !v.current {
		var runs []*run
		for at, s := range b.sessions {
			runs = append(runs, each.Where(s.runsOf(at.project, f), (*run).longEnough)...)
		}
		runs = withoutOneOffs(runs)
		slices.SortFunc(runs, func(a, b *run) int {
			if a.start != b.start {
				return cmp.Compare(a.start, b.start)
			}
			return cmp.Or(strings.Compare(a.first().session, b.first().session), compareNotes(a.first(), b.first()))
		})
		v.entries, v.current = append(toldEntries(admitted(b.told, f)), v.learn(runs)...), true
	}
	return v.entries
}

func (v *view) learn(runs []*run) (entries []*entry) {
	n := len(runs)
	if n > alwaysSettled {
		n -= unsettled
		n &^= 1<<(bits.Len(uint(n))-settledBits) - 1
	}
	if v.settled == nil || !slices.Equal(v.settled.runs, runs[:n]) {
		v.settled, v.habits, v.learned = cluster(runs[:n]), habitsOf(runs[:n]), nil
	}
	before := v.learned
	v.learned = map[*run]learned{}
	for _, task := range v.settled.tasks(runs[n:]) {
		l := before[task[0]]
		if !slices.Equal(l.runs, task) {
			l = learned{task, learn(task, v.habits)}
		}
		if v.learned[task[0]] = l; l.entry != nil {
			entries = append(entries, l.entry)
		}
	}
	slices.SortStableFunc(entries, func(a, b *entry) int { return b.Support - a.Support })
	return entries
}

// toldEntries keeps the latest telling of each task. A project's own stands
// over one without a project, and a person's over an agent's note.
func toldEntries(notes []*Note) (entries []*entry) {
	byTask := map[string]*entry{}
	for _, n := range notes {
		for i, r := range n.told {
			terms := askedTerms(r.Name)
			task := cmp.Or(strings.Join(slices.Sorted(slices.Values(terms)), " "), strings.ToLower(r.Name))
			e := byTask[task]
			switch {
			case e == nil:
				e = new(entry)
				byTask[task], entries = e, append(entries, e)
			case e.Project != "" && n.project == "", n.byAgent && !e.notes[len(e.notes)-1].byAgent:
				continue
			case e.Project != n.project:
				*e = entry{}
			}
			if !slices.Equal(e.Steps, r.Steps) {
				e.Support, e.Sources = 0, nil
			}
			e.Procedure = memory.Procedure{
				ID: cmp.Or(e.ID, ids.Derive(idPrefix, n.ref, strconv.Itoa(i))), Name: r.Name, Steps: r.Steps, Told: true, Project: n.project, Time: n.time,
				Support: e.Support + 1, Sources: append([]string{n.id}, e.Sources[:min(len(e.Sources), maxSources-1)]...),
			}
			e.notes, e.terms = append(e.notes, n), map[string]float64{}
			for _, term := range terms {
				e.terms[term] = 1
			}
			e.indexSteps()
		}
	}
	slices.SortStableFunc(entries, func(a, b *entry) int { return b.Time.Compare(a.Time) })
	return entries
}

// procedure returns a copy that the caller may change.
func (e *entry) procedure() memory.Procedure {
	p := e.Procedure
	p.Steps, p.Sources = slices.Clone(p.Steps), slices.Clone(p.Sources)
	if p.SuccessRate != nil {
		p.SuccessRate = new(*p.SuccessRate)
	}
	return p
}

// List returns the procedures that a filter admits: those told, newest first,
// and then those learned, best supported first.
func (b *Book) List(f memory.Filter) []memory.Procedure {
	return each.Map(b.entries(f), func(e *entry) memory.Procedure { return e.procedure() })
}

// everywhere returns the procedures of all projects, each once, as far as the rest of f admits them.
func (b *Book) everywhere(f memory.Filter) (all []*entry) {
	projects, seen := map[string]bool{"": true}, map[string]bool{}
	for at := range b.sessions {
		projects[at.project] = true
	}
	for _, project := range slices.Sorted(maps.Keys(projects)) {
		for _, e := range b.entries(memory.Filter{Project: project, Tags: f.Tags, AsOf: f.AsOf}) {
			if !seen[e.ID] {
				all, seen[e.ID] = append(all, e), true
			}
		}
	}
	return all
}

// Count returns how many procedures there are in all projects.
func (b *Book) Count() int { return len(b.everywhere(memory.Filter{})) }

// IsID reports whether id has the form of a procedure's.
func IsID(id string) bool { return strings.HasPrefix(id, idPrefix+"_") }

// Find returns the procedure with an id, in whichever project, and the
// messages that it stands on.
func (b *Book) Find(id string) (p memory.Procedure, messages []memory.Key, found bool) {
	for _, e := range b.everywhere(memory.Filter{}) {
		if e.ID != id {
			continue
		}
		messages = each.Map(e.notes, func(n *Note) memory.Key { return n.key })
		for _, r := range e.runs {
			for _, n := range r.notes {
				if slices.ContainsFunc(e.Steps, func(s memory.Step) bool { return slices.Contains(n.steps, s.Name) }) {
					messages = append(messages, n.key)
				}
			}
		}
		return e.procedure(), messages, true
	}
	return p, nil, false
}

// Since returns, for each procedure in any project, when it was told or else
// when it was done for the second time.
func (b *Book) Since() (times []time.Time) {
	for _, e := range b.everywhere(memory.Filter{}) {
		if e.Told || len(e.runs) < 2 {
			times = append(times, e.Time)
		} else {
			times = append(times, e.runs[1].last().time)
		}
	}
	return times
}
