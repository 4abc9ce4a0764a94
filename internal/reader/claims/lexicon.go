package claims

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/rem-rag/remrag/internal/reader/text"
)

// Cues is a set of the phrase groups of cues.txt.
type Cues uint64

// The order is that of cueNames. Both are part of the stored form of a [Sketch].
const (
	cueSuppose Cues = 1 << iota
	cueHedge
	cueAsks
	cueSoft
	cueReaction
	cueRoleplay
	cueTask
	cueDeictic
	cueStanding
	cueEvery
	cueForbids
	cueDirects
	cueIdiom
	cueSafety
	cueAccess
	cueDiet
	cuePrefers
	cueDislikes
	cueDecides
	cueGoal
	cueProfile
	cuePassing
	cueOther
	cueRelation
	cueSelf
	cueGroup
	cueNegation
	cueNow
	cueNew
	cueSwitch
	cueInstead
	cueEnd
	cueNoLonger
	cueAmount
	cueCorrection
	cueStart
	cueAcquire
	cueSole
	cueLasting
	cueAlso
	cueStill
	cueTemporary
	cueBackThen
	cueUsedTo
	cueFuture
	cueRecent
	cueOccasion
	cueSingle
	cuePlural
	cuePromise
	cueDone
	// The rest come from grammar, not from phrases.
	cueImperative
	cueEvent
	cueMention
	cueNumber
	cueName
	cueChatter
	cueState
	cueCopula
	cueContinues
	cueAside
	cueInvolves
	cueOwned
	cueFirstPerson
)

var cueNames = [...]string{
	"suppose", "hedge", "asks", "soft", "reaction", "roleplay", "task", "deictic", "standing", "every", "forbids",
	"directs", "idiom", "safety", "access", "diet", "prefers", "dislikes", "decides", "goal", "profile", "passing",
	"other", "relation", "self", "group", "negation", "now", "new", "switch", "instead", "end", "nolonger", "amount",
	"correction", "start", "acquire", "sole", "lasting", "also", "still", "temporary", "backthen", "usedto", "future",
	"recent", "occasion", "single", "plural", "promise", "done", "imperative", "event", "mention", "number", "name",
	"chatter", "state", "copula", "continues", "aside", "involves", "owned", "first person",
}

const (
	cuesOfEnding = cueEnd | cueNoLonger
	// cuesOfBreak say outright that something is no longer as it was.
	cuesOfBreak  = cueSwitch | cueInstead | cuesOfEnding | cueAmount | cueCorrection
	cuesOfChange = cuesOfBreak | cueNow | cueNew | cueStart | cueAcquire | cueLasting
)

func (c Cues) has(any Cues) bool { return c&any != 0 }

// String lists the cues by name.
func (c Cues) String() string {
	var names []string
	for i, name := range cueNames {
		if c.has(1 << i) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

var (
	//go:embed classes.txt
	classesFile string
	//go:embed cues.txt
	cuesFile string
	//go:embed topics.txt
	topicsFile string
)

// eachEntry reads a file of "name: body" entries, whose bodies go on over indented lines.
func eachEntry(file string, yield func(name, body string)) {
	var name string
	for line := range strings.Lines(file) {
		if strings.HasPrefix(line, "#") || strings.TrimSpace(line) == "" {
			continue
		}
		if line[0] != ' ' {
			name, line, _ = strings.Cut(line, ":")
		}
		yield(name, line)
	}
}

type wordSet map[string]bool

var classes = sync.OnceValue(func() map[string]wordSet {
	sets := map[string]wordSet{}
	eachEntry(classesFile, func(name, body string) {
		if sets[name] == nil {
			sets[name] = wordSet{}
		}
		for w := range strings.FieldsSeq(body) {
			sets[name][w] = true
		}
	})
	return sets
})

// in reports whether w belongs to a class of classes.txt.
func in(class, w string) bool { return classes()[class][w] }

// A phrase is a pattern of cues.txt, which explains the notation.
type phrase struct {
	cue      Cues
	anchored bool
	rest     []element // after the first word
}

type element struct {
	operator byte // one of _ ~ # @ % !, or 0 for a plain choice of words
	words    []string
	classes  []wordSet
}

func parseElement(s string) element {
	if len(s) == 1 && strings.Contains("_~#@%", s) {
		return element{operator: s[0]}
	}
	var e element
	if s[0] == '!' {
		e.operator, s = '!', s[1:]
	}
	for choice := range strings.SplitSeq(s, "|") {
		if class, ok := strings.CutPrefix(choice, "$"); ok {
			e.classes = append(e.classes, classes()[class])
		} else {
			e.words = append(e.words, choice)
		}
	}
	return e
}

func (e element) holds(w string) bool {
	return slices.Contains(e.words, w) || slices.ContainsFunc(e.classes, func(set wordSet) bool { return set[w] })
}

// phrases lists the patterns under each word that they can start with.
var phrases = sync.OnceValue(func() map[string][]*phrase {
	byFirst := map[string][]*phrase{}
	eachEntry(cuesFile, func(name, body string) {
		cue := Cues(1) << slices.Index(cueNames[:], name)
		for pattern := range strings.SplitSeq(body, ",") {
			pattern, anchored := strings.CutPrefix(strings.TrimSpace(pattern), "^")
			var elements []element
			for field := range strings.FieldsSeq(pattern) {
				elements = append(elements, parseElement(field))
			}
			if len(elements) == 0 {
				continue
			}
			p := &phrase{cue: cue, anchored: anchored, rest: elements[1:]}
			for _, first := range elements[0].words {
				byFirst[first] = append(byFirst[first], p)
			}
			for _, set := range elements[0].classes {
				for first := range set {
					byFirst[first] = append(byFirst[first], p)
				}
			}
		}
	})
	return byFirst
})

// findCues returns the cues of a clause. Words in quotation marks give none.
func findCues(words []word) Cues {
	var found Cues
	byFirst := phrases()
	for i, w := range words {
		if w.quoted {
			continue
		}
		for _, p := range byFirst[w.text] {
			if !found.has(p.cue) && (i == 0 || !p.anchored) && matches(p.rest, words[i+1:]) {
				found |= p.cue
			}
		}
	}
	return found
}

// maxGap is how many words "_" may stand for.
const maxGap = 4

func matches(pattern []element, words []word) bool {
	if len(pattern) == 0 {
		return true
	}
	e, rest := pattern[0], pattern[1:]
	switch e.operator {
	case '_', '~':
		for skip := 0; ; skip++ {
			if matches(rest, words[skip:]) {
				return true
			}
			if skip == len(words) || skip == maxGap || in("negation", words[skip].text) ||
				e.operator == '~' && !isAdverb(words[skip].text) {
				return false
			}
		}
	case '!':
		return (len(words) == 0 || !e.holds(words[0].text)) && matches(rest, words)
	}
	if len(words) == 0 {
		return false
	}
	var ok bool
	switch w := words[0]; e.operator {
	case '#':
		ok = w.number()
	case '@':
		ok = w.name
	case '%':
		ok = strings.HasSuffix(w.text, "ing") && !strings.HasSuffix(w.text, "thing")
	default:
		ok = e.holds(w.text)
	}
	return ok && matches(rest, words[1:])
}

// A topicTable groups words by what they are about, as topics.txt lists them.
type topicTable struct {
	byStem map[string]uint64
	single uint64 // the topics of which a person has one value at a time
}

var topics = sync.OnceValue(func() topicTable {
	table := topicTable{byStem: map[string]uint64{}}
	var names []string
	eachEntry(topicsFile, func(name, body string) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		bit := uint64(1) << (len(names) - 1)
		if strings.HasPrefix(name, "one ") {
			table.single |= bit
		}
		for w := range strings.FieldsSeq(body) {
			table.byStem[text.Stem(w)] |= bit
		}
	})
	return table
})

// Topics returns a bit for each listed topic that a word of s belongs to.
func Topics(s string) (found uint64) {
	text.EachWord(s, func(w []byte) { found |= topics().byStem[text.Stem(string(w))] })
	return found
}

// conditionWords are the stems that many vital rules share, and that so tell none from another.
var conditionWords = sync.OnceValue(func() map[term]bool {
	stems := map[term]bool{}
	for w := range classes()["condition"] {
		stems[hashStem(text.Stem(w))] = true
	}
	return stems
})
