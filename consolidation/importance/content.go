package importance

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// The features of a passage.
const (
	featureBias       = iota
	featureMachine    // an assistant or a tool said it
	featureIdle       // it has next to no substance
	featureSubstance  // its words, less function words and small talk
	featureTelling    // those of them that neither ask nor order
	featureStates     // clauses that state something
	featureInstructs  // the share of its words that give an order
	featureAsks       // that ask
	featurePleasantry // that are small talk
	featureVague      // how far it is from stating anything that lasts
	featureEvent      // it tells of a change, of the past or of an outcome
	featureDated      // it dates what it states, or names a day outright
	featureTimeWord   // it names any time at all
	featureNumber
	featureNames
	featurePreference // it gives a like, a dislike or a rule
	featureKept       // the chance that it is worth keeping
	featureOpening    // it opens its message
	featureWhole      // it is all of its message
	// NumFeatures is how many there are.
	NumFeatures
)

// FeatureNames names the features.
var FeatureNames = [NumFeatures]string{
	"bias", "machine", "idle", "substance", "telling", "states", "instructs", "asks", "pleasantry", "vague", "event",
	"dated", "time_word", "number", "names", "preference", "kept", "opening", "whole",
}

// Features describes what a passage says. Each is from 0 to 1.
type Features [NumFeatures]float64

// Content returns what a passage's words are worth, as a logit.
func (f Features) Content() (logit float64) {
	content, _ := weights()
	for i, weight := range content {
		logit += weight * f[i]
	}
	return logit
}

// A Passage is a run of sentences that stays or fades as one.
type Passage struct {
	memory.Span
	Features Features
	// Upcoming is the end of the last date that it names, if that lay ahead.
	Upcoming time.Time
}

// maxUpcoming is how far ahead a date may lie and still be taken for a plan.
const maxUpcoming = 5 * 365 * day

// Describe cuts a message into passages and describes each by the message's reading. Those
// of assistants and tools are all alike: what they say is seldom asked for, whatever it is.
func Describe(m memory.Message, r reader.Reading) []Passage {
	spans := text.Passages(m.Text)
	passages, kind := make([]Passage, len(spans)), KindOf(m)
	for i, span := range spans {
		p := &passages[i]
		p.Span, p.Features[featureBias] = span, 1
		if kind == Reply || kind == Output {
			p.Features[featureMachine] = 1
			continue
		}
		p.Features[featureOpening], p.Features[featureWhole] = bit(i == 0), bit(len(spans) == 1)
		words := tallyOf(m.Text, span, r.Clauses)
		p.weighWords(m.Text, words)
		p.weighReading(r, words)
		p.weighDates(r, m.Time)
	}
	return passages
}

// Passages is [Describe] for a message that no model has read.
func Passages(m memory.Message) []Passage { return Describe(m, reader.Plainly(m)) }

// Best returns the worth of the best of a message's passages, and the last date ahead that they name.
func Best(passages []Passage) (logit float64, upcoming time.Time) {
	logit = Features{featureBias: 1}.Content()
	for i, p := range passages {
		if content := p.Features.Content(); i == 0 || content > logit {
			logit = content
		}
		upcoming = later(upcoming, p.Upcoming)
	}
	return logit, upcoming
}

// Content is [Best] for a message that no model has read.
func Content(m memory.Message) (logit float64, upcoming time.Time) { return Best(Passages(m)) }

// Chatter reports whether a text is all small talk, but for a word at most.
func Chatter(said string, r reader.Reading) bool {
	const opening = 2000
	return tallyOf(said, memory.Span{End: min(len(said), opening)}, r.Clauses).substance < 2
}

// Empty reports whether a lower-case word is a function word, which names no topic.
func Empty(word string) bool { return text.IsStopword(word) }

func bit(b bool) float64 { return vec.Bit[float64](b) }

func (p *Passage) holds(span memory.Span) bool { return p.Start <= span.Start && span.Start < p.End }

// A tally counts the words of a passage.
type tally struct {
	words, stopwords, substance, telling int
	of                                   map[memory.Intent]int
}

// tallyOf counts the words of span by the intent of their clause. Those
// outside any clause tell something, unless a question mark ends them.
func tallyOf(said string, span memory.Span, clauses []reader.Clause) tally {
	t := tally{of: map[memory.Intent]int{}}
	count := func(words string, intent memory.Intent) {
		if intent == "" && text.IsQuestion(words) {
			intent = memory.IntentAsks
		}
		text.EachWord(words, func(word []byte) {
			t.words++
			t.of[intent]++
			if text.IsStopword(string(word)) {
				t.stopwords++
			} else if intent != memory.IntentSmallTalk {
				t.substance++
				t.telling += vec.Bit[int](intent != memory.IntentAsks && intent != memory.IntentInstructs)
			}
		})
	}
	from := span.Start
	for _, c := range clauses {
		if from <= c.Start && c.End <= span.End {
			count(said[from:c.Start], "")
			count(reader.Words(said, c.Span), c.Intent)
			from = c.End
		}
	}
	count(said[from:span.End], "")
	return t
}

// foreign reports whether the words are too poor in function words to be English, which alone is read well.
func (t tally) foreign() bool { return t.substance >= 6 && 10*t.stopwords < t.words }

func (p *Passage) weighWords(said string, t tally) {
	share := func(intent memory.Intent) float64 { return float64(t.of[intent]) / float64(max(t.words, 1)) }
	amount := func(n int) float64 { return min(1, math.Log1p(float64(n))/math.Log(25)) }
	f := &p.Features
	f[featureSubstance], f[featureTelling], f[featureIdle] = amount(t.substance), amount(t.telling), bit(t.substance <= 2)
	f[featureAsks], f[featureInstructs], f[featurePleasantry] = share(memory.IntentAsks), share(memory.IntentInstructs), share(memory.IntentSmallTalk)
	f[featureNumber] = bit(strings.ContainsAny(reader.Words(said, p.Span), "0123456789"))
}

const (
	// A statement is wholly vague at a confidence of leastConfidence, and its labels count from telling.
	leastConfidence, tellingConfidence = 0.0001, 0.04
	// With no model to judge it, a passage is wholly vague up to terse words of substance, and not at all from full.
	terse, full = 4, 12
)

func (p *Passage) weighReading(r reader.Reading, t tally) {
	f := &p.Features
	raise := func(feature int, by float64) { f[feature] = min(1, f[feature]+by) }
	read := false
	for _, s := range r.Statements {
		read = read || p.holds(s.Span)
		if p.holds(s.Span) && s.Voice == reader.Own {
			f[featureKept] = max(f[featureKept], float64(s.Confidence))
			f[featurePreference] = max(f[featurePreference], float64(s.RuleConfidence))
			raise(featureEvent, bit(s.Confidence >= tellingConfidence && (s.Change != reader.NoChange || s.Tense == reader.Past)))
		}
	}
	for _, c := range r.Clauses {
		if p.holds(c.Span) {
			raise(featureStates, bit(slices.Contains([]memory.Intent{memory.IntentStates, memory.IntentWants}, c.Intent))/2)
			raise(featurePreference, bit(c.Intent == memory.IntentPrefers || c.Intent == memory.IntentForbids))
			raise(featureEvent, bit(c.Outcome == reader.Success || c.Outcome == reader.Failure)/2)
		}
	}
	for _, name := range r.Names {
		raise(featureNames, bit(p.holds(name))/2)
	}
	f[featureVague] = math.Log(max(f[featureKept], leastConfidence)) / math.Log(leastConfidence)
	if !read || r.Version < reader.LearnedVersion || t.foreign() {
		// The reader cannot tell, so whatever says much gets the benefit of the doubt, and a few words pass for small talk.
		doubt := min(1, max(0, float64(t.telling-terse)/(full-terse)))
		f[featureVague] = min(f[featureVague], 1-doubt)
		f[featureStates] = max(f[featureStates], doubt)
		f[featurePleasantry] = max(f[featurePleasantry], bit(t.substance <= terse)*(1-f[featureKept]))
		f[featureEvent], f[featureNames] = max(f[featureEvent], bit(t.foreign())/2), max(f[featureNames], bit(t.foreign())/2)
	}
}

func (p *Passage) weighDates(r reader.Reading, said time.Time) {
	f := &p.Features
	for _, date := range r.Dates {
		if !p.holds(date.Span) {
			continue
		}
		f[featureTimeWord] = min(1, f[featureTimeWord]+0.5)
		// A date counts where something was done or is planned, and not in "nice day today".
		f[featureDated] = max(f[featureDated], bit(!date.Relative || f[featureStates] > 0 || f[featureKept] >= tellingConfidence || date.From.After(said)))
		if date.From.After(said) && date.From.Sub(said) < maxUpcoming {
			p.Upcoming = later(p.Upcoming, date.To)
		}
	}
}
