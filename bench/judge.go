package bench

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// A Judge scores replies to the questions of one set.
type Judge struct {
	// K is how many distinct sources count for recall and MRR. It starts as 10.
	K        int
	messages map[[2]string]*memory.Message // by user and id
}

// NewJudge returns the judge of a set, whose messages must not change afterwards.
func NewJudge(set *Set) *Judge {
	j := &Judge{K: defaultK, messages: make(map[[2]string]*memory.Message, len(set.Messages))}
	for i, m := range set.Messages {
		j.messages[[2]string{m.User, m.ID}] = &set.Messages[i]
	}
	return j
}

// Score returns the figures that apply to a question, each from 0 to 1:
//
//   - "quiet" for a request that needs no memory
//   - "steps" for a workflow
//   - "kept", and "stale" if something was replaced, for a question with a Stale list
//   - otherwise "recall", "precision", "mrr", "in_block", and "answer" if the evidence spells it out
//
// docs/evaluation.md defines them. Only for "stale" is lower better.
func (j *Judge) Score(q Question, reply memory.Answer) map[string]float64 {
	answers := func(e memory.Evidence) bool {
		return slices.ContainsFunc(e.Sources, func(id string) bool { return slices.Contains(q.Evidence, id) })
	}
	// Rules and working memory come whatever is asked, so they count only where they are the answer.
	recalled := slices.DeleteFunc(slices.Clone(reply.Evidence), func(e memory.Evidence) bool {
		return (e.Warrant == memory.WarrantRule || e.Warrant == memory.WarrantWorking) && !answers(e)
	})
	if q.Quiet {
		return map[string]float64{"quiet": float64(1 - min(len(recalled), 1))}
	}
	if len(q.Steps) > 0 {
		var got []string
		if i := slices.IndexFunc(reply.Evidence, func(e memory.Evidence) bool { return len(e.Steps) > 0 }); i >= 0 {
			got = reply.Evidence[i].Steps
		}
		return map[string]float64{"steps": stepF1(distinct(got), q.Steps, q.Allowed)}
	}
	quoted := func(block, answer string, ids []string) float64 {
		block = words(block)
		return share(ids, func(id string) bool { return quotes(block, j.text(q.User, id), answer) })
	}
	if q.Stale != nil {
		current := asCurrent(reply.Prompt)
		figures := map[string]float64{"kept": quoted(current, "", q.Evidence)}
		if len(q.Stale) > 0 {
			figures["stale"] = quoted(current, "", q.Stale)
		}
		return figures
	}
	var ranked []string
	for _, e := range reply.Evidence {
		ranked = append(ranked, e.Sources...)
	}
	ranked = distinct(ranked)
	ranked = ranked[:min(len(ranked), j.K)]
	figures := map[string]float64{
		"recall":    share(q.Evidence, func(id string) bool { return slices.Contains(ranked, id) }),
		"precision": share(recalled[:min(len(recalled), j.K)], answers),
		"mrr":       0,
		"in_block":  quoted(reply.Prompt, q.Answer, q.Evidence),
	}
	if i := slices.IndexFunc(ranked, func(id string) bool { return slices.Contains(q.Evidence, id) }); i >= 0 {
		figures["mrr"] = 1 / float64(i+1)
	}
	answer := words(q.Answer)
	holdsAnswer := func(s string) bool { return strings.Contains(words(s), answer) }
	if telling(strings.TrimSpace(answer)) && slices.ContainsFunc(q.Evidence, func(id string) bool { return holdsAnswer(j.text(q.User, id)) }) {
		figures["answer"] = share([]string{reply.Prompt}, holdsAnswer)
	}
	return figures
}

func (j *Judge) text(user, id string) string {
	if m := j.messages[[2]string{user, id}]; m != nil {
		return m.Text
	}
	return ""
}

// telling reports whether an answer is too long to turn up by chance.
func telling(answer string) bool { return utf8.RuneCountInString(answer) > 3 }

func share[T any](items []T, holds func(T) bool) float64 {
	return float64(each.Count(items, holds)) / float64(max(len(items), 1))
}

func distinct(items []string) (unique []string) {
	seen := map[string]bool{}
	for _, item := range items {
		if !seen[item] {
			seen[item], unique = true, append(unique, item)
		}
	}
	return unique
}

// words returns the lower-case words of s, with a space on both sides of each.
// The judge splits text by its own rules, so that a change to the engine's cannot move it.
func words(s string) string {
	fields := strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && r != '_' })
	return " " + strings.Join(fields, " ") + " "
}

func sentences(s string) (list []string) {
	start, last := 0, ' '
	for i, r := range s {
		if r == '\n' || unicode.IsSpace(r) && strings.ContainsRune(".!?", last) {
			list, start = append(list, s[start:i]), i
		}
		last = r
	}
	return append(list, s[start:])
}

// quotationWords is how much of a long message counts as quoting it.
const quotationWords = 12

// quotes reports whether a block, given as its words, holds whole sentences of
// a message: enough words of them, half the message, or the one with the answer.
func quotes(block, message, answer string) bool {
	found := 0
	for _, sentence := range sentences(message) {
		if sentence = words(sentence); strings.TrimSpace(sentence) == "" || !strings.Contains(block, sentence) {
			continue
		}
		if telling(answer) && strings.Contains(sentence, words(answer)) {
			return true
		}
		found += len(strings.Fields(sentence))
	}
	return found > 0 && (found >= quotationWords || 2*found >= len(strings.Fields(words(message))))
}

func asCurrent(block string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(block, "\n"), func(line string) bool { return strings.Contains(line, "[outdated") }), "\n")
}

// stepF1 weighs the wanted steps found in order against the given steps that are allowed.
func stepF1(got, want, allowed []string) float64 {
	common := make([]int, len(want)+1)
	for _, step := range got {
		above := slices.Clone(common)
		for i, wanted := range want {
			if common[i+1] = max(above[i+1], common[i]); step == wanted {
				common[i+1] = above[i] + 1
			}
		}
	}
	recall := float64(common[len(want)]) / float64(len(want))
	precision := share(got, func(step string) bool { return slices.Contains(allowed, step) })
	if recall == 0 || precision == 0 {
		return 0
	}
	return 2 * recall * precision / (recall + precision)
}
