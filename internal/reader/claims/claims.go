// Package claims is the policy over readings: which statements are kept and as
// what, and which may restate or replace which. It parses no language, and
// everything here is a pure function of its arguments.
package claims

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// Remark is the kind of a claim that is too doubtful to be a fact. It can still
// be replaced, and becomes a fact if it replaces one.
const Remark memory.FactKind = "remark"

// The metadata of a manual message that overrides what its text suggests.
const (
	KindKey = "fact_kind"
	RuleKey = "fact_rule"
)

// Flags say more of a claim. Their bits are stored.
type Flags int

// The flags.
const (
	// Negative denies, dislikes, forbids or ends something.
	Negative Flags = 1 << iota
	// Done is a commitment that has been carried out, or a state that has ended.
	Done
	// Changes says that something is other than it was.
	Changes
	Past
	Planned
	Adds
	Corrects
	Forgets
	Leans
	ForThisChat
	// Everywhere holds in every project, whichever it was said in.
	Everywhere
	// Written is a part of a [Document]. That is Timeless if it is undated, and Void if it is superseded.
	Written
	Timeless
	Void
	// Inferred comes from a second reader. The others are as in [reader.Inference].
	Inferred
	Stated
	Custom
	Single
)

// A Claim is one thing that a message asserts.
type Claim struct {
	Text       string      // a sentence, or a clause of one
	Sentence   memory.Span // the whole sentence, in the message
	Kind       memory.FactKind
	Rule       memory.RuleKind
	Attribute  memory.Attribute
	Value      string
	About      string // "" for the speaker
	Flags      Flags
	Confidence float64
	// Asked is the question that it answers. RestsOn is the message that Asked or
	// About was copied from, or that it corrects.
	Asked   string
	RestsOn memory.Key
	// From is the day that a plan names, and Until the end of what holds for a time. Either may be zero.
	From, Until time.Time
	// Wording is the second reader's, if it is inferred.
	Wording string
}

// Is reports whether c has any of these flags.
func (c *Claim) Is(flags Flags) bool { return c.Flags&flags != 0 }

// single reports whether c's attribute has one value at a time.
func (c *Claim) single() bool { return c.Attribute.Single() || c.Is(Single) }

func (c *Claim) ofTheBody() bool { return c.Rule.Vital() || c.Rule == memory.RuleDiet }

// A Read claim still has its statement's meaning, which only linking needs.
type Read struct {
	Claim
	reader.Meaning
}

const (
	// maxClaims bounds the claims of one message.
	maxClaims = 200
	// maxValueWords bounds a fact's value.
	maxValueWords = 8
	// rambleBytes is the most of a sentence that is quoted for the sake of a few of its words.
	rambleBytes = 200

	// remarkAbove is the confidence from which a statement takes part in replacement.
	remarkAbove = 0.04
	// From sureRule, a rule is in every block. A need of the body takes less,
	// since to miss one is the worst error. From likelyRule, it is kept as a fact.
	sureRule, sureNeed, likelyRule = 0.5, 0.4, 0.25

	// likelyCorrection is the confidence from which a correction retracts.
	likelyCorrection = 0.45

	// How long a statement holds if it says "for now" and names no day.
	aChat, aWhile = 12 * time.Hour, 14 * 24 * time.Hour
	// aTripAhead is how long a trip with no date is taken to be still ahead.
	aTripAhead = 60 * 24 * time.Hour
)

// Of returns the claims of a turn in order. The assistant's are only commitments.
func Of(turn reader.Turn, r reader.Reading) []Read {
	if turn.Origin == memory.OriginManual {
		return []Read{manual(turn, r)}
	}
	assistant := turn.Role == memory.RoleAssistant && turn.Origin == ""
	procedure := slices.ContainsFunc(r.Statements, func(s reader.Statement) bool { return s.Attribute == reader.Task && s.Kept() })
	var found []Read
	for _, s := range r.Statements {
		if s.Attribute == reader.Step && !procedure && !assistant {
			// A piece of work that was done is no fact, but may end one.
			s.Attribute, s.Tense, s.Confidence, s.RuleConfidence = memory.AttributeOther, reader.Present, min(s.Confidence, remarkAbove), 0
		}
		if !s.InEarnest() || s.Confidence < remarkAbove || s.Attribute == reader.Task || s.Attribute == reader.Step {
			continue
		}
		c := claim(turn, r, s)
		if commitment := s.Attribute == reader.Promise || s.Attribute == reader.Done; commitment && assistant && s.Kept() {
			c.Claim = Claim{Text: c.Text, Sentence: c.Sentence, Kind: memory.FactCommitment, Value: c.Value, Confidence: c.Confidence}
			if s.Attribute == reader.Done {
				c.Flags = Done
			}
		} else if commitment || assistant {
			continue
		}
		found = append(found, c)
	}
	return bounded(inDocument(turn, r, found))
}

func claim(turn reader.Turn, r reader.Reading, s reader.Statement) Read {
	quote := s.Quote
	if quote.End-quote.Start > rambleBytes && s.Kept() && (s.Wording == "" || s.Stated) {
		quote = s.Span
	}
	c := Claim{
		Text: reader.Words(turn.Text, quote), Sentence: s.Sentence, Attribute: s.Attribute, Value: value(turn.Text, s.Values),
		About: s.About, Asked: s.Asked, RestsOn: s.Source, Confidence: float64(s.Confidence), Wording: s.Wording,
	}
	c.Kind, c.Rule = kindOf(s)
	if c.Kind == memory.FactPreference && turn.Origin == "" && c.Asked+c.Wording == "" && s.Change == reader.NoChange && len(text.ContentTerms(c.Value)) == 0 {
		c.Kind = Remark // "I love it" does not say what
	}
	corrects := s.Change == reader.Corrects && s.Confidence >= likelyCorrection
	for flag, set := range map[Flags]bool{
		Negative: s.Denied || s.Change == reader.Ends || c.Rule == memory.RuleProhibition,
		Done:     s.Change == reader.Ends,
		Changes:  s.Change == reader.Ends || s.Change == reader.Changes || corrects,
		Past:     s.Tense == reader.Past, Planned: s.Tense == reader.Planned,
		Adds: s.Change == reader.Adds, Corrects: corrects, Forgets: s.Change == reader.Forgets && s.Kept(),
		Everywhere: s.Everywhere && c.Kind != Remark || turn.Origin == "" && c.ofTheBody(),
		Leans:      s.Leans, ForThisChat: s.Lasting == reader.ForThisChat,
		Inferred: s.Wording != "", Stated: s.Stated, Custom: s.Custom, Single: s.Single,
	} {
		if set {
			c.Flags |= flag
		}
	}
	if c.Is(Corrects) || c.Is(Forgets) && c.Value == "" {
		c.Asked, c.RestsOn = "", turn.Previous()
	}
	c.date(turn.Time, r, s)
	return Read{c, s.Meaning}
}

func kindOf(s reader.Statement) (memory.FactKind, memory.RuleKind) {
	sure := float32(sureRule)
	if s.Rule.Vital() || s.Rule == memory.RuleDiet {
		sure = sureNeed
	}
	withdraws := s.Change == reader.Ends || s.Change == reader.Forgets
	switch {
	case s.RuleConfidence >= sure && !withdraws && s.Tense != reader.Past:
		return memory.FactRule, s.Rule
	case !s.Kept() && s.RuleConfidence < likelyRule, s.Change == reader.Forgets, s.Change == reader.Corrects && len(s.Values) == 0:
		return Remark, ""
	}
	switch s.Attribute {
	case "taste", "favourite", "style", "conduct":
		return memory.FactPreference, ""
	case "goal":
		return memory.FactGoal, ""
	case "decision", "convention":
		return memory.FactDecision, ""
	}
	return memory.FactProfile, ""
}

// date sets when a plan begins and when a state for a time ends, by the last day that its sentence names.
func (c *Claim) date(said time.Time, r reader.Reading, s reader.Statement) {
	var from, to time.Time
	for _, d := range r.Dates {
		if d.From.Before(said) && !d.To.After(said.Add(24*time.Hour)) && d.To.Sub(d.From) > 24*time.Hour {
			continue // it runs up to today, as "since May" does
		}
		if d.Start >= s.Sentence.Start && d.End <= s.Sentence.End && d.To.After(said) && d.To.After(to) {
			from, to = d.From, d.To
		}
	}
	switch {
	case s.Lasting == reader.ForThisChat:
		c.Until = said.Add(aChat)
	case s.Lasting == reader.ForAWhile && to.IsZero() && c.Rule.Vital():
		// A need of the body does not lapse on a guess.
	case s.Lasting == reader.ForAWhile:
		c.Until = cmp.Or(to, said.Add(aWhile))
	case s.Tense == reader.Planned && s.Attribute == "trip" && to.IsZero():
		c.Until = said.Add(aTripAhead)
	case s.Tense == reader.Planned && from.After(said):
		c.From = from
	case s.Tense == reader.Planned:
		c.From = to // "later this month" has surely come by its end
	}
}

// value copies from the first value to the last, or as far as fits.
func value(said string, values []memory.Span) string {
	if len(values) == 0 {
		return ""
	}
	whole := values[0]
	for _, next := range values[1:] {
		if len(text.Words(said[whole.Start:next.End])) <= maxValueWords {
			whole.End = next.End
		}
	}
	words := reader.Words(said, whole)
	for strings.Contains(words, " ") && len(strings.FieldsFunc(words, partsWords)) > maxValueWords {
		words = strings.TrimSpace(words[:strings.LastIndexByte(words, ' ')])
	}
	return words
}

func partsWords(r rune) bool { return strings.ContainsRune(" -'’/.,", r) }

// bounded keeps at most maxClaims, giving up remarks first and rules last.
func bounded(found []Read) []Read {
	for _, expendable := range []func(Read) bool{
		func(c Read) bool { return c.Kind == Remark },
		func(c Read) bool { return c.Kind != memory.FactRule },
	} {
		excess := len(found) - maxClaims
		found = slices.DeleteFunc(found, func(c Read) bool {
			if excess <= 0 || !expendable(c) {
				return false
			}
			excess--
			return true
		})
	}
	return found[:min(len(found), maxClaims)]
}

// manual takes the whole message as one lasting fact, whatever its grammar or language.
func manual(turn reader.Turn, r reader.Reading) Read {
	whole := memory.Span{End: len(turn.Text)}
	s := reader.Statement{Attribute: memory.AttributeOther}
	if len(r.Statements) > 0 {
		s = slices.MaxFunc(r.Statements, func(a, b reader.Statement) int {
			return cmp.Compare(a.Confidence+a.RuleConfidence, b.Confidence+b.RuleConfidence)
		})
	}
	if s.Confidence < remarkAbove || reader.IsWork(s.Attribute) {
		s = reader.Statement{Attribute: memory.AttributeOther, Meaning: s.Meaning}
	}
	if s.Change == reader.Corrects || s.Change == reader.Forgets {
		s.Change = reader.Changes
	}
	s.RuleConfidence /= max(s.Confidence, remarkAbove)
	s.Span, s.Quote, s.Sentence, s.Confidence, s.Voice, s.Lasting = whole, whole, whole, 1, reader.Own, reader.Indefinitely
	c := claim(turn, r, s)
	if kind, _ := turn.Metadata[KindKey].(string); slices.Contains(AssertableKinds(), memory.FactKind(kind)) {
		c.Kind = memory.FactKind(kind)
	}
	if rule, _ := turn.Metadata[RuleKey].(string); slices.Contains(memory.RuleKinds(), memory.RuleKind(rule)) {
		c.Kind, c.Rule = memory.FactRule, memory.RuleKind(rule)
	}
	if c.Rule = cmp.Or(c.Rule, memory.RuleInstruction); c.Kind != memory.FactRule {
		c.Rule = ""
	}
	return c
}

// AssertableKinds returns the kinds that a fact entered by hand can have.
func AssertableKinds() []memory.FactKind {
	return []memory.FactKind{memory.FactProfile, memory.FactPreference, memory.FactRule, memory.FactGoal, memory.FactDecision}
}

// AboutThePerson reports whether a note with these claims should follow its user into
// other projects. An allergy that is missed costs more than a convention that
// leaks, so one rule about the body, or for all projects, decides. Otherwise all of the note must be personal.
func AboutThePerson(found []Read) bool {
	if slices.ContainsFunc(found, func(c Read) bool { return c.ofTheBody() || c.Is(Everywhere) }) {
		return true
	}
	return len(found) > 0 && !slices.ContainsFunc(found, func(c Read) bool { return c.Kind == memory.FactRule || !c.Attribute.Personal() })
}
