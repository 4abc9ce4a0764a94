package work

import (
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const explanationChars = 280

// Fixes returns the failures of s that were resolved, in it or in the session after it, which next is asked for if need be.
func (s *Session) Fixes(next func(ended time.Time) *Session) (fixes []memory.Fix) {
	steps := s.steps
	for i, failure := range s.steps {
		if failure.errors == nil || !failure.isPrompt() && !slices.ContainsFunc(failure.commands, Command.IsStep) {
			continue
		}
		n := failure.resolvedIn(steps[i+1:])
		if n < 0 && !failure.isPrompt() && len(steps) == len(s.steps) {
			steps = slices.Concat(steps, next(steps[len(steps)-1].Time).steps)
			n = failure.resolvedIn(steps[i+1:])
		}
		if n >= 0 {
			fixes = append(fixes, s.fixOf(failure, steps[i+1:i+1+n], steps[i+1+n], steps[i+2+n:]))
		}
	}
	return fixes
}

// resolvedIn returns the place of the step by which all that failed in s has passed, or -1.
// Errors that a person pasted have no command. A check must pass after a change, before the next prompt.
func (s *step) resolvedIn(later []*step) int {
	if s.isPrompt() {
		changed, passed := false, -1
		for i := 0; i < len(later) && !later[i].isPrompt(); i++ {
			switch step := later[i]; {
			case step.failed && step.commands != nil:
				passed = -1
			case step.passed() && changed && passed < 0:
				passed = i
			case !step.passed():
				changed = changed || step.call.Kind == Edits || step.commands != nil
			}
		}
		return passed
	}
	// It is not known which of a chain failed. A formatter or a chore seldom does.
	open := each.Where(s.commands, func(c Command) bool { return !c.Chore && c.Purpose != memory.PurposeFormat })
	if open == nil && s.commands != nil {
		open = []Command{s.commands[len(s.commands)-1]}
	}
	changed := false
	for i, step := range later {
		if !step.failed && step.commands != nil {
			open = slices.DeleteFunc(open, func(failed Command) bool {
				// With nothing changed, another choice of tests passing says nothing of these.
				return slices.ContainsFunc(step.commands, func(c Command) bool {
					return c.covers(failed) && (changed || c.Line == failed.Line || c.Name != failed.Name || c.Purpose != memory.PurposeTest || strings.HasSuffix(c.Line, failed.Line))
				})
			})
			if len(open) == 0 {
				return i
			}
		}
		changed = changed || !step.failed && (step.call.Kind == Edits || step.commands != nil && !step.passed())
	}
	return -1
}

func (s *Session) fixOf(failure *step, between []*step, passed *step, after []*step) memory.Fix {
	fix := memory.Fix{
		Session: failure.Session, Failure: failure.output.ID, Key: failure.output.Key, Errors: failure.errors, Failed: failure.Time, Resolved: passed.Time,
		Command: s.chain(failure), Files: s.files(between),
	}
	if failure.isPrompt() {
		fix.Failure, fix.Key = failure.ID, failure.Key
	}
	if line := s.chain(passed); line != fix.Command {
		fix.Passed = line
	}
	for _, step := range between {
		for _, c := range step.commands {
			if !step.failed && (c.Purpose == "" || c.Purpose == memory.PurposeBuild && !failure.isPrompt() && !slices.ContainsFunc(failure.commands, c.covers)) {
				fix.Ran = each.AppendNew(fix.Ran, shortly(s.line(c)))
			}
		}
	}
	// What was done is said on the way, or in the reply that closes the turn. That may be about much else.
	about := strings.Join(slices.Concat(slices.Concat(each.Map(fix.Errors, errorWords)...), fix.Ran), " ")
	told := each.Where(between, (*step).isReply)
	sentences := sentencesIn(told)
	if end := slices.IndexFunc(after, (*step).isPrompt); end >= 0 {
		after = after[:end]
	}
	if len(after) > 0 && after[len(after)-1].isReply() && (told == nil || len(after) == 1) {
		wentOn, shared := slices.ContainsFunc(after, func(s *step) bool { return s.call.Kind == Edits }), sharing(about)
		closing := after[len(after)-1]
		sentences = append(sentences, each.Where(sentencesOf(closing.Text), func(sentence string) bool { return !wentOn && told == nil || shared(sentence) >= leastErrorWords })...)
		told = append(told, closing)
	}
	fix.Explanation = gist(sentences, about+" "+strings.Join(each.Map(fix.Files, baseName), " "), explanationChars)
	fix.Sources = append([]string{fix.Failure}, sources(append(told, passed)...)...)
	return fix
}

// chain returns the commands of a step as one line.
func (s *Session) chain(step *step) string {
	return strings.Join(each.Map(step.commands, func(c Command) string { return shortly(s.line(c)) }), " && ")
}

func shortly(line string) string {
	line, _, _ = strings.Cut(line, "\n")
	return text.Clip(line, 100)
}

func baseName(path string) string { return path[strings.LastIndex(path, "/")+1:] }
