// Package synth invents a person's history with an assistant, and questions
// about it whose answers are known.
//
// It imports nothing that reads text, and its wordings are its own, so what it
// writes is not shaped to fit the extractor.
package synth

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// A Question is asked the day after a history ends.
type Question struct {
	Kind, Text, Answer string
	Time               time.Time
	// Evidence and Stale are message ids. Stale is nil unless the question is
	// about which statement holds.
	Evidence, Stale []string
	Steps, Allowed  []string
	// Quiet is set if nothing in the history bears on it.
	Quiet bool
}

// A turn is a message that has no place in the history yet.
type turn struct {
	role                  memory.Role
	text, action, outcome string
	// These are set once it is written.
	id   string
	time time.Time
}

// A scene is turns that stay together.
type scene struct {
	at    float64 // from 0, the start of the history, to 1
	turns []*turn
	alone bool // it has a session to itself
}

// A plot is scenes, with the question that they answer.
type plot struct {
	scenes          []scene
	question        Question
	evidence, stale []*turn
}

func (p plot) size() int {
	return each.Sum(p.scenes, func(s scene) int { return len(s.turns) })
}

const (
	// plotShare is the most of a history that plots may take. The rest is noise.
	plotShare = 0.5
	day       = 24 * time.Hour
	span      = 330 * day
	turnGap   = 40 * time.Second
)

var start = time.Date(2024, time.January, 8, 9, 0, 0, 0, time.UTC)

type writer struct {
	*rand.Rand
	user  string
	size  int
	emit  func(memory.Message)
	names map[string]bool

	written, sessions int
	sessionLeft       int // turns until the session ends
	clock             time.Time
	topic             topic
}

// Write emits exactly size messages of one user, oldest first, and returns the
// questions about them. The same arguments give the same history.
func Write(user string, size int, seed, stream uint64, emit func(memory.Message)) []Question {
	w := &writer{Rand: rand.New(rand.NewPCG(seed, stream)), user: user, size: size, emit: emit, names: map[string]bool{}}
	plots := w.choosePlots()
	var scenes []scene
	reserved := 0
	for _, p := range plots {
		scenes, reserved = append(scenes, p.scenes...), reserved+p.size()
	}
	slices.SortStableFunc(scenes, func(a, b scene) int { return cmp.Compare(a.at, b.at) })
	for _, s := range scenes {
		w.fill(min(int(s.at*float64(size)), size-reserved))
		w.play(s)
		reserved -= len(s.turns)
	}
	w.fill(size)

	questions := make([]Question, len(plots))
	for i, p := range plots {
		q := p.question
		q.Time, q.Evidence = start.Add(span+day), ids(p.evidence)
		if len(p.evidence) > 0 {
			q.Text = strings.ReplaceAll(q.Text, "$m", p.evidence[0].time.Month().String())
		}
		if p.stale != nil {
			q.Stale = ids(p.stale)
		}
		questions[i] = q
	}
	for _, text := range w.deal(offTopicRequests)[:offTopicAsked] {
		questions = append(questions, Question{Kind: "offtopic", Text: text, Time: start.Add(span + day), Evidence: []string{}, Quiet: true})
	}
	return questions
}

func ids(turns []*turn) []string {
	return each.Map(turns, func(t *turn) string { return t.id })
}

// choosePlots takes from each kind in turn, so that a short history has some of all.
func (w *writer) choosePlots() (chosen []plot) {
	kinds := [][]plot{w.changePlots(), w.preferencePlots(), w.detailPlots(), w.relationPlots(), w.rulePlots(), w.outingPlots(), w.workflowPlots()}
	room := int(plotShare * float64(w.size))
	for round := 0; slices.ContainsFunc(kinds, func(plots []plot) bool { return round < len(plots) }); round++ {
		for _, plots := range kinds {
			if round < len(plots) && plots[round].size() <= room {
				chosen, room = append(chosen, plots[round]), room-plots[round].size()
			}
		}
	}
	return chosen
}

// fill writes noise until the history has this many messages.
func (w *writer) fill(until int) {
	for w.written < until {
		opening := w.sessionLeft <= 0
		if opening {
			w.openSession()
		}
		turns := w.noise(opening)
		w.write(turns[:min(len(turns), until-w.written)])
	}
}

func (w *writer) play(s scene) {
	if s.alone || w.sessionLeft <= 0 {
		w.openSession()
	}
	w.write(s.turns)
	if s.alone {
		w.sessionLeft = 0
	}
}

func (w *writer) openSession() {
	w.sessions++
	w.sessionLeft = 4 + w.IntN(14)
	if w.IntN(15) == 0 {
		w.sessionLeft *= 5
	}
	w.sessionLeft = min(w.sessionLeft, max(w.size/25, 4))
	w.clock = start.Add(time.Duration(float64(w.written) / float64(w.size) * float64(span))).Truncate(time.Second)
	w.topic = topics[w.IntN(len(topics))]
}

func (w *writer) write(turns []*turn) {
	for _, t := range turns {
		w.written++
		w.sessionLeft--
		t.id, t.time = fmt.Sprintf("%s-%d", w.user, w.written), w.clock
		w.emit(memory.Message{
			User: w.user, ID: t.id, Session: fmt.Sprintf("s%d", w.sessions), Time: w.clock,
			Role: t.role, Text: t.text, Action: t.action, Outcome: t.outcome,
		})
		w.clock = w.clock.Add(min(turnGap, (span / time.Duration(2*w.size)).Truncate(time.Second)))
	}
}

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
