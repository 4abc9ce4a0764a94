package synth

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rem-rag/remrag/memory"
)

// say words a pattern. A bar separates alternatives, braces group them, and
// slots holds pairs of a $name and what stands for it.
func (w *writer) say(pattern string, slots ...string) string {
	for {
		end := strings.IndexByte(pattern, '}')
		if end < 0 {
			break
		}
		open := strings.LastIndexByte(pattern[:end], '{')
		pattern = pattern[:open] + w.pick(pattern[open+1:end]) + pattern[end+1:]
	}
	said := w.pick(pattern)
	for i := 0; i < len(slots); i += 2 {
		said = strings.ReplaceAll(said, slots[i], slots[i+1])
	}
	return said
}

func (w *writer) pick(alternatives string) string {
	for n := w.IntN(strings.Count(alternatives, "|") + 1); n > 0; n-- {
		_, alternatives, _ = strings.Cut(alternatives, "|")
	}
	chosen, _, _ := strings.Cut(alternatives, "|")
	return chosen
}

// deal returns all the alternatives in a random order.
func (w *writer) deal(alternatives string) []string {
	return shuffled(w, strings.Split(alternatives, "|"))
}

func shuffled[T any](w *writer, items []T) []T {
	items = slices.Clone(items)
	w.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func capital(s string) string {
	r, n := utf8.DecodeRuneInString(s)
	return string(unicode.ToUpper(r)) + s[n:]
}

const (
	namePattern     = "{B|D|F|H|J|K|L|M|N|P|R|S|T|V|Z}{a|e|i|o|u}{l|m|n|r|v|sh|d|th}{ana|iko|ette|oran|ius|ela|ik|essa|umi|ard}"
	passerbyPattern = "{Ab|Em|Ig|Ol|Ur|Ar|Es|Is}{a|e|i|o}{bel|win|mund|rah|lie|dor|nor|ppa}"
)

// name invents a name that is new to this history.
func (w *writer) name() string {
	for {
		if name := w.say(namePattern); !w.names[name] {
			w.names[name] = true
			return name
		}
	}
}

func (w *writer) between(low, high float64) float64 { return low + (high-low)*w.Float64() }

func (w *writer) byUser(pattern string, slots ...string) *turn {
	return &turn{role: memory.RoleUser, text: capital(w.say(pattern, slots...))}
}

func (w *writer) byAssistant(pattern string, slots ...string) *turn {
	return &turn{role: memory.RoleAssistant, text: capital(w.say(pattern, slots...))}
}

// remark is the user's turn with the assistant's reply.
func (w *writer) remark(at float64, said *turn) scene {
	return scene{at: at, turns: []*turn{said, w.byAssistant(acknowledgements)}}
}

// lure is talk that has a question's words and none of its answer.
func (w *writer) lure(subject string) scene {
	return scene{at: w.Float64(), turns: []*turn{w.byUser(lureQuestions, "$s", subject), w.byAssistant(lureReplies, "$s", subject)}}
}
