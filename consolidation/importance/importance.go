// Package importance says how much a memory is worth, and how that decays.
// Both are functions of the time at which they are read: nothing is stored that
// would have to be aged.
package importance

import (
	_ "embed" // the weights
	"encoding/json"
	"math"
	"sync"
	"time"

	"github.com/rem-rag/remrag/internal/reader/work"
	"github.com/rem-rag/remrag/memory"
)

const (
	day = 24 * time.Hour
	// threshold is the strength below which a passage may fade: see [Kind.Threshold].
	threshold = 0.0235
	// floor is the share of its importance that a memory never loses, so that
	// what mattered outlasts any number of half-lives.
	floor = 0.5
	// Each use, and each day of being recalled, lengthens a half-life by this
	// many times its first length, up to maxStretch.
	useStretch, recallStretch, maxStretch = 6, 0.5, 24
)

// A Kind of memory sets its half-life.
type Kind string

// The kinds.
const (
	Rule   Kind = "rule"   // states a rule, or is pinned
	Fact   Kind = "fact"   // states a fact that holds
	Note   Kind = "note"   // was written down on purpose
	Said   Kind = "said"   // a person's turn
	Reply  Kind = "reply"  // an assistant's turn
	Output Kind = "output" // from a tool, a coding agent's call of one, or a system prompt
)

// KindOf returns the kind of a message that states no fact.
func KindOf(m memory.Message) Kind {
	switch {
	case m.Origin != "":
		return Note
	case m.Role == memory.RoleTool || m.Role == memory.RoleSystem || work.CallOf(m).Kind != work.NoCall:
		return Output
	case m.Role == memory.RoleAssistant:
		return Reply
	}
	return Said
}

func (k Kind) profile() (halfLife time.Duration, confidence float64) {
	switch k {
	case Rule:
		return 3650 * day, 1
	case Fact:
		return 365 * day, 1
	case Note:
		return 365 * day, 0.75
	case Said:
		return 30 * day, 0.5
	case Reply:
		return 14 * day, 0.25
	default:
		return 7 * day, 0.25
	}
}

// Uses counts what has happened to a memory since it was said.
type Uses struct {
	Used, Wrong, Recalled, Restored int
	Pinned                          bool
	// Last is when it was last used, recalled or restored.
	Last time.Time
}

// Add counts a reinforcement.
func (u *Uses) Add(kind memory.ReinforcementKind, at time.Time) {
	switch kind {
	case memory.Wrong:
		u.Wrong++
		return
	case memory.PinnedByHand:
		u.Pinned = true
		return
	case memory.Used:
		u.Used++
	case memory.Recalled:
		u.Recalled++
	case memory.Unarchived:
		u.Restored++
	}
	u.Last = later(u.Last, at)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// A Memory is what the worth of a message, or of one of its passages, depends on.
type Memory struct {
	Kind Kind
	// Content is what its words are worth: see [Content].
	Content float64
	// Said is when it was last said, and Repeats how many times before.
	Said    time.Time
	Repeats int
	// Upcoming is the end of a date that lay ahead when it was named.
	Upcoming time.Time
	// Open is set if it states a goal or a commitment that is not yet met.
	Open bool
	Uses
}

// HalfLife is how long m takes to lose half of what it can lose.
func (m Memory) HalfLife() time.Duration {
	first, _ := m.Kind.profile()
	stretch := 1 + useStretch*float64(max(0, m.Used-m.Wrong)+m.Restored) + recallStretch*float64(m.Recalled)
	return time.Duration(float64(first) * min(stretch, maxStretch))
}

// since is when m began to decay.
func (m Memory) since() time.Time { return later(later(m.Said, m.Last), m.Upcoming) }

// The parts of importance, in the order of [Parts].
const (
	PartContent = iota
	PartRecurrence
	PartUtility
	PartRecency
	PartConfidence
	PartFuture
	NumParts
)

// PartNames names the parts.
var PartNames = [NumParts]string{"content", "recurrence", "utility", "recency", "confidence", "future"}

// Parts holds a number for each part of importance.
type Parts [NumParts]float64

// Parts returns the values of m's parts. Content is a logit, utility runs from
// -1 to 1, and the others from 0 to 1.
func (m Memory) Parts(now time.Time) Parts {
	helped := float64(m.Used) + min(float64(m.Recalled), 10)/20
	p := Parts{
		PartContent:    m.Content,
		PartRecurrence: float64(m.Repeats) / float64(m.Repeats+2),
		PartUtility:    (helped - float64(m.Wrong)) / (helped + float64(m.Wrong) + 0.5),
		PartRecency:    math.Exp2(-max(0, float64(now.Sub(m.since()))) / float64(m.HalfLife())),
	}
	_, p[PartConfidence] = m.Kind.profile()
	if m.Open || now.Before(m.Upcoming) {
		p[PartFuture] = 1
	}
	return p
}

// Importance is the logistic function of the weighted sum of p.
func (p Parts) Importance() float64 {
	var logit float64
	for i, weight := range Weights() {
		logit += weight * p[i]
	}
	return 1 / (1 + math.Exp(-logit))
}

// Strength is m's importance after decay, from 0 to 1. Unless m changes, it never rises with time.
func (m Memory) Strength(now time.Time) float64 {
	p := m.Parts(now)
	return p.Importance() * (floor + (1-floor)*p[PartRecency])
}

// Standing is what ranking makes of m, from 0 to 1. Feedback moves it most.
// Strength counts by its logarithm and lightly, so that age decides only between near equals.
func (m Memory) Standing(now time.Time) float64 {
	const typical = 0.05
	return min(1, max(0, 0.5+0.05*math.Log(m.Strength(now)/typical)+0.35*m.Parts(now)[PartUtility]))
}

// Threshold returns the strength below which a passage of this kind may fade, in
// a history where people said this share of the text. Where assistants and tools
// said nearly all of it, little is gained by fading people's words, and fewer do.
func (k Kind) Threshold(peopleShare float64) float64 {
	if k == Reply || k == Output {
		return threshold
	}
	return threshold * min(1, max(peopleShare, 0.6))
}

// FadesAt returns when m may first fade: once it is one half-life old, and
// weaker than the threshold. It reports false if that never happens.
func (m Memory) FadesAt(threshold float64) (time.Time, bool) {
	at := func(halfLives float64) time.Time {
		return m.since().Add(time.Duration(halfLives * float64(m.HalfLife())))
	}
	early, late := 1.0, 10.0
	if m.Pinned || m.Kind == Rule || m.Strength(at(late)) >= threshold {
		return time.Time{}, false
	}
	if m.Strength(at(early)) < threshold {
		return at(early), true
	}
	for late-early > 1.0/32 {
		if middle := (early + late) / 2; m.Strength(at(middle)) < threshold {
			late = middle
		} else {
			early = middle
		}
	}
	return at(late), true
}

// A Model is the fitted weights by name, as tools/fitimportance writes them.
type Model struct {
	Content map[string]float64 `json:"content"`
	Parts   map[string]float64 `json:"parts"`
}

//go:embed weights.json
var weightsJSON []byte

var weights = sync.OnceValues(func() (content Features, parts Parts) {
	var model Model
	if err := json.Unmarshal(weightsJSON, &model); err != nil {
		panic("importance: weights.json: " + err.Error())
	}
	for i, name := range FeatureNames {
		content[i] = model.Content[name]
	}
	for i, name := range PartNames {
		parts[i] = model.Parts[name]
	}
	return content, parts
})

// Weights returns the weight of each part.
func Weights() Parts {
	_, parts := weights()
	return parts
}
