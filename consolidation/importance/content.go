package importance

import (
	"math"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader/dates"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// The features of a passage's words.
const (
	featureBias = iota
	featureMachine
	featureIdle
	featureSubstance
	featureTelling
	featureFirstPerson
	featureSecondPerson
	featureAsks
	featurePleasantry
	featureVague
	featurePast
	featureDated
	featureTimeWord
	featureNumber
	featureNames
	featurePreference
	featureOwns
	featureOpening
	featureWhole
	// NumFeatures is how many there are.
	NumFeatures
)

// FeatureNames names the features.
var FeatureNames = [NumFeatures]string{
	"bias", "machine", "idle", "substance", "telling", "first_person", "second_person", "asks", "pleasantry", "vague", "past",
	"dated", "time_word", "number", "names", "preference", "owns", "opening", "whole",
}

// Features describes the words of a passage. Each is from 0 to 1.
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

// Passages cuts a message into passages and describes each. The words of
// assistants and tools are not read: what those say is seldom asked for, whatever it is.
func Passages(m memory.Message) []Passage {
	spans := text.Passages(m.Text)
	passages, kind := make([]Passage, len(spans)), KindOf(m)
	for i, span := range spans {
		p := &passages[i]
		p.Span, p.Features[featureBias] = span, 1
		if kind == Reply || kind == Output {
			p.Features[featureMachine] = 1
			continue
		}
		said := m.Text[span.Start:span.End]
		p.Features.read(said)
		p.Features[featureOpening], p.Features[featureWhole] = vec.Bit[float64](i == 0), vec.Bit[float64](len(spans) == 1)
		for _, date := range dates.Find(said, m.Time) {
			// A date counts where something was done or is planned, and not in "nice day today".
			p.Features[featureDated] = vec.Bit[float64](!date.Relative || p.Features[featureFirstPerson]+p.Features[featureOwns]+p.Features[featurePast] > 0 || date.From.After(m.Time))
			if date.From.After(m.Time) && date.From.Sub(m.Time) < maxUpcoming {
				p.Upcoming = later(p.Upcoming, date.To)
			}
		}
	}
	return passages
}

// Content returns the worth of a message's best passage, and the last date ahead that it names.
func Content(m memory.Message) (logit float64, upcoming time.Time) {
	if kind := KindOf(m); kind == Reply || kind == Output {
		m.Text = "." // all of its passages are alike
	}
	logit = Features{featureBias: 1}.Content()
	for i, p := range Passages(m) {
		if content := p.Features.Content(); i == 0 || content > logit {
			logit = content
		}
		upcoming = later(upcoming, p.Upcoming)
	}
	return logit, upcoming
}

// A class is a kind of English word.
type class uint8

const (
	other class = iota
	firstPerson
	owns
	secondPerson
	pleasantry
	vague
	past
	timeWord
	number
	preference
	numClasses
)

var classes = sync.OnceValue(func() map[string]class {
	table := map[string]class{}
	for c, words := range map[class]string{
		firstPerson:  `i me myself we us im ive`,
		owns:         `my mine our ours`,
		secondPerson: `you your yours yourself`,
		pleasantry: `hi hey hello bye goodbye thanks thank thx ta cheers please sorry ok okay yes yeah yep yup nope sure oh ah wow whoa haha lol
			congrats congratulations glad great good nice cool awesome amazing wonderful lovely fantastic excellent perfect sounds looks
			agree agreed exactly totally definitely absolutely indeed appreciate welcome luck morning night`,
		vague: `it that this thing things something anything everything stuff way really so such much lot lots
			can will would could should keep make makes let`,
		past: `was were had did went got made took saw met bought came found began won lost gave wrote read ran left told
			brought built sold spent paid became broke chose drove flew ate`,
		timeWord: `yesterday today tomorrow ago last next recently lately since week weeks weekend month months year years
			daily weekly monthly every when started`,
		number: `two three four five six seven eight nine ten eleven twelve twenty thirty forty fifty hundred thousand million
			dozen twice first second third`,
		preference: `prefer prefers favorite favourite love enjoy like dislike hate avoid refuse never only always cannot cant dont
			wont rather interested`,
	} {
		for word := range strings.FieldsSeq(words) {
			table[word] = c
		}
	}
	return table
})

// A tally counts the words of some sentences.
type tally struct {
	words, stopwords, substance, names int
	of                                 [numClasses]int
}

func (t *tally) count(sentence string) {
	table := classes()
	text.EachWord(sentence, func(word []byte) {
		c := table[string(word)]
		stopword := text.IsStopword(string(word))
		switch n := len(word); {
		case '0' <= word[0] && word[0] <= '9':
			c = number
		case c == other && n > 4 && word[n-2] == 'e' && word[n-1] == 'd':
			c = past
		}
		t.words++
		t.of[c]++
		if stopword {
			t.stopwords++
		} else if c != pleasantry && c != vague {
			t.substance++
		}
	})
	// A capital after a comma or a greeting mostly names whom one is talking to.
	before := ","
	for field := range strings.FieldsSeq(sentence) {
		first, _ := utf8.DecodeRuneInString(strings.TrimLeft(field, `"“'(`))
		last, _ := utf8.DecodeLastRuneInString(before)
		if unicode.IsUpper(first) && len(field) > 1 && !strings.HasPrefix(field, "I'") && !strings.HasPrefix(field, "I’") &&
			unicode.IsLetter(last) && table[strings.ToLower(before)] != pleasantry {
			t.names++
		}
		before = field
	}
}

func (f *Features) read(said string) {
	var all tally
	asked, told := 0, 0
	for _, span := range text.Sentences(said) {
		sentence, before := said[span.Start:span.End], all
		all.count(sentence)
		switch {
		case strings.HasSuffix(sentence, "?") || strings.HasSuffix(sentence, "？"):
			asked += all.words - before.words
		case all.of[secondPerson] == before.of[secondPerson]:
			told += all.substance - before.substance
		}
	}
	share := func(n int) float64 { return float64(n) / float64(max(all.words, 1)) }
	amount := func(n int) float64 { return min(1, math.Log1p(float64(n))/math.Log(25)) }
	upTo := func(n, limit int) float64 { return float64(min(n, limit)) / float64(limit) }
	f[featureSubstance], f[featureTelling], f[featureAsks] = amount(all.substance), amount(told), share(asked)
	f[featureIdle] = vec.Bit[float64](all.substance <= 2)
	f[featureFirstPerson], f[featureOwns] = upTo(all.of[firstPerson], 2), upTo(all.of[owns], 1)
	f[featureSecondPerson] = upTo(all.of[secondPerson], 2)
	f[featurePleasantry], f[featureVague] = min(1, 4*share(all.of[pleasantry])), min(1, 3*share(all.of[vague]))
	f[featurePast], f[featureTimeWord] = upTo(all.of[past], 2), upTo(all.of[timeWord], 2)
	f[featureNumber], f[featureNames] = upTo(all.of[number], 1), upTo(all.names, 2)
	f[featurePreference] = upTo(all.of[preference], 1) * upTo(all.of[firstPerson]+all.of[owns], 1)
	if all.substance >= 3 && 10*all.stopwords < all.words && all.of[pleasantry] == 0 {
		// The cues are English. Other text gets the benefit of the doubt.
		f[featureFirstPerson], f[featureOwns], f[featurePast], f[featureNames] = 1, 0.5, 0.5, max(f[featureNames], 0.5)
	}
}

// Empty reports whether a lower-case word is a pleasantry, or too vague to name a topic.
func Empty(word string) bool { return classes()[word] != other }
