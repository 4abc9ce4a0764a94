package retrieval

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/memory"
)

// A brief is the lines that a project's coding sessions add to a block.
type brief struct {
	log   *workLog
	lines []briefLine
	// opening is set at the start of a session, and whole if nothing is to be recalled beside it.
	opening, whole bool
	// handedOver are the sessions whose handoffs it gives.
	handedOver []string
	fixes      []memory.Fix
}

type briefLine struct {
	in section
	// rank says how soon it gets room. Lines are shown in the order in which they were added.
	rank int
	// name is ours, and is not escaped.
	name, value string
	// sources are set on the line that stands for the others of its kind in the evidence.
	sources []string
	// lead, if set, is a line that is shown before it, or else neither is.
	lead *briefLine
}

// The ranks.
const (
	core = iota
	essential
	useful
	spare
)

// briefShare is the part of a block's room that a brief takes before the rest has had its turn.
// At the start of a session the rest is only the profile.
const briefShare, openingShare = 0.7, 0.92

func (b *brief) add(in section, rank int, name, value string, sources ...string) {
	if value != "" {
		b.lines = append(b.lines, briefLine{in: in, rank: rank, name: name, value: value, sources: sources})
	}
}

// says reports whether b, which may be nil, hands over c's session or quotes all of c.
func (b *brief) says(c *candidate) bool {
	return b != nil && (slices.Contains(b.handedOver, c.Session) && c.Project == b.log.q.Query.Project ||
		slices.ContainsFunc(b.lines, func(l briefLine) bool { return slices.Contains(l.sources, c.ID) && strings.Contains(l.value, c.text) }))
}

// listOf joins as many items as fit in limit, and counts the rest.
func listOf(items []string, separator string, limit int) string {
	for n, item := range items {
		if limit -= len(item) + len(separator); limit < 0 && n > 0 {
			return fmt.Sprintf("%s (and %d more)", strings.Join(items[:n], separator), len(items)-n)
		}
	}
	return strings.Join(items, separator)
}

// listOfFiles names each folder only once, if the whole paths do not fit.
func listOfFiles(files []string, limit int) string {
	list := strings.Join(files, ", ")
	for n := len(files); len(list) > limit && n > 0; n-- {
		var groups []string
		for _, folder := range each.AppendNew(nil, each.Map(files[:n], path.Dir)...) {
			in := each.Where(files[:n], func(file string) bool { return path.Dir(file) == folder })
			if len(in) > 1 && folder != "." {
				in = []string{folder + "/{" + strings.Join(each.Map(in, path.Base), ", ") + "}"}
			}
			groups = append(groups, in...)
		}
		if list = strings.Join(groups, ", "); n < len(files) {
			list += fmt.Sprintf(" (and %d more)", len(files)-n)
		}
		n = min(n, limit/8)
	}
	return list
}

func (b *brief) addHandoff(in section, h memory.Handoff) {
	first, rest := len(b.lines), 0
	if b.handedOver != nil && (!b.opening || b.log.session(b.handedOver[0]).Worked()) {
		rest = essential
	}
	b.handedOver = append(b.handedOver, h.Session)
	when := h.Ended.Format("2006-01-02 Mon 15:04")
	if h.Branch != "" {
		when += ", on branch " + h.Branch
	}
	if h.Unfinished && in == sectionHandoff {
		when += ", stopped in the midst of a turn"
	}
	b.add(in, core, "last active ", when, h.Sources...)
	b.add(in, core, "goal: ", h.Task.Goal)
	if last := len(h.Asked) - 1; last >= 0 {
		b.add(in, core, "user asked: ", h.Asked[0])
		if last > 1 {
			between := each.Map(h.Asked[max(1, last-4):last], func(asked string) string { return text.Clip(asked, 70) })
			b.add(in, spare, "later: ", strings.Join(between, " | "))
		}
		if last > 0 {
			b.add(in, essential, "user asked last: ", h.Asked[last])
		}
	}
	b.add(in, core, "files changed: ", listOfFiles(h.Files, 360))
	b.add(in, essential+min(1, len(h.LastWord)), "assistant reported: ", h.Outcome)
	b.add(in, useful, "committed: ", listOf(h.Commits, "; ", 160))
	b.add(in, essential, "assistant said last: ", h.LastWord)
	b.add(in, core, "left failing: ", h.Failing)
	b.add(in, core, "to do: ", listOf(h.Todos, "; ", 300))
	b.add(in, core, "constraints: ", strings.Join(h.Task.Constraints, "; "))
	b.add(in, core, "awaiting approval: ", strings.Join(h.Task.Approvals, "; "))
	b.add(in, core, "open decisions: ", strings.Join(h.Task.Decisions, "; "))
	b.add(in, essential, "touched: ", listOfFiles(h.Task.Paths, 360))
	for _, span := range text.Passages(h.Scratchpad) {
		b.add(in, useful, "scratchpad: ", h.Scratchpad[span.Start:span.End])
	}
	for i := range b.lines[first:] {
		b.lines[first+i].rank = min(b.lines[first+i].rank+rest, spare)
	}
}

func (b *brief) addCommands(commands []memory.Command) {
	var order []string
	for len(commands) > 0 {
		purpose, rank := commands[0].Purpose, core
		alike := each.Where(commands, func(c memory.Command) bool { return c.Purpose == purpose })
		if commands = commands[len(alike):]; purpose == "" {
			rank = spare
		} else {
			order = append(order, string(purpose))
		}
		lines := each.Map(alike[:min(len(alike), 3)], func(c memory.Command) string { return "`" + c.Line + "`" })
		for len(lines) > 1 && len(strings.Join(lines, ", ")) > 100 {
			lines = lines[:len(lines)-1]
		}
		b.add(sectionCommands, rank, cmp.Or(string(purpose), "also run")+": ", strings.Join(lines, ", "), alike[0].Sources[0])
	}
	if len(order) > 1 {
		b.add(sectionCommands, useful, "usual order: ", strings.Join(order, " → "))
	}
}

func (b *brief) addFacts(facts []memory.Fact) {
	for i, f := range facts {
		author := authorOf(&Doc{Episode: memory.Episode{Message: memory.Message{Speaker: strings.TrimPrefix(f.Subject, "user")}}})
		switch f.Basis {
		case memory.BasisNoted:
			author = "agent's note"
		case memory.BasisInferred:
			author = "inferred"
		}
		b.add(sectionDecisions, min(essential+i/2, spare), f.ValidFrom.Format(time.DateOnly)+" "+author+": ", text.Clip(f.Standalone(), 240))
	}
}

// addFix gives the error that is most like a symptom, marked as past, and then what resolved it.
func (b *brief) addFix(fix memory.Fix, symptom work.Symptom) {
	if len(b.fixes) == maxFixes || slices.ContainsFunc(b.fixes, func(f memory.Fix) bool { return f.Resolved.Equal(fix.Resolved) && f.Session == fix.Session }) {
		return
	}
	rank := essential + len(b.fixes)
	b.fixes = append(b.fixes, fix)
	shared := func(line string) int {
		return len(work.SymptomOf([]string{line}).Shared(symptom))
	}
	failure, failed := slices.MaxFunc(fix.Errors, func(x, y string) int { return shared(x) - shared(y) }), "the user reported: "
	if fix.Command != "" {
		failed = "`" + fix.Command + "` failed: "
	}
	var done []string
	for _, part := range [][2]string{
		{"changed ", listOfFiles(fix.Files, 160)}, {"ran ", listOf(fix.Ran, ", ", 160)}, {"passed as ", fix.Passed}, {"assistant: ", fix.Explanation},
	} {
		if part[1] != "" {
			done = append(done, part[0]+part[1])
		}
	}
	b.add(sectionFixes, rank, "resolved: ", cmp.Or(strings.Join(done, "; "), "it passed when run again, with nothing changed"), fix.Sources...)
	b.lines[len(b.lines)-1].lead = &briefLine{name: "[outdated since " + fix.Resolved.Format(time.DateOnly) + "] ", value: failed + failure}
}

func (b *brief) addChange(c work.FileChange) {
	said := c.Path
	if c.Asked != "" {
		said += "; user asked: " + c.Asked
	}
	if c.Outcome != "" {
		said += "; assistant: " + c.Outcome
	}
	b.add(sectionChanges, min(essential+len(b.lines), useful), c.Time.Format(time.DateOnly)+" ", said, c.Sources...)
}

// packBrief adds the lines up to a rank that fit. Only the last call, for the spare ones, may fill the block.
func (s *search) packBrief(b *block, budget size, upTo int) {
	if s.work == nil {
		return
	}
	limit := budget
	if room := budget.minus(b.used); upTo < spare && s.work.opening {
		limit = b.used.plus(room.share(openingShare))
	} else if upTo < spare {
		limit = b.used.plus(room.share(briefShare))
	}
	for rank := core; rank <= upTo; rank++ {
		for i, l := range s.work.lines {
			key := fmt.Sprint("\nbrief ", i)
			if l.rank != rank || b.said[key] {
				continue
			}
			undo, first := b.mark(), len(b.lines)
			if l.lead != nil && !b.state(l.in, l.lead.name, l.lead.value, limit) || !b.state(l.in, l.name, l.value, limit) {
				undo(nil)
				continue
			}
			for _, added := range b.lines[first:] {
				added.sentences[0].place = i
			}
			b.said[key], b.briefed = true, append(b.briefed, l)
		}
	}
}

// briefEvidence returns an item for each fix, change, handoff and command in the block.
func (s *search) briefEvidence(b *block) (list []memory.Evidence) {
	for _, l := range b.briefed {
		if l.sources == nil {
			continue
		}
		m := s.work.log.messages[l.sources[0]]
		e := memory.Evidence{ID: m.Ref, Key: m.Key, Layer: memory.LayerProcedural, Text: l.name + l.value, Time: m.Time, Sources: l.sources, Warrant: memory.WarrantKeyword, Score: 1}
		if l.in == sectionHandoff || l.in == sectionSoFar {
			e.Layer, e.Warrant = memory.LayerWorking, memory.WarrantWorking
		}
		if s.work.opening || l.in == sectionCommands {
			e.Score = 0
		}
		list, b.quoted[m.Ref] = append(list, e), true
	}
	return list
}
