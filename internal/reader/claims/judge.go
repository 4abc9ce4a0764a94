package claims

import (
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// A Prepared claim is ready to be compared with many others.
type Prepared struct {
	*Claim
	Sketch
	speaker string
	// traits is nil unless the learned reader read it.
	traits []int8
	terms  func() terms
}

// terms are a claim's stems, each list sorted and without repeats.
type terms struct{ all, value, about []string }

// Prepare readies a claim that a speaker made in the message with this key.
func Prepare(c *Claim, key memory.Key, speaker string, traits []int8) Prepared {
	p := Prepared{Claim: c.comparable(), speaker: speaker, traits: traits}
	p.Sketch = sketchOf(p.Claim, key, traits != nil)
	p.terms = sync.OnceValue(func() terms { return terms{stems(c.Asked + " " + c.Text), stems(p.Value), stems(p.About)} })
	return p
}

func stems(s string) []string {
	return slices.Compact(slices.Sorted(slices.Values(text.ContentTerms(s))))
}

// Traits returns the traits that p was prepared with.
func (p *Prepared) Traits() []int8 { return p.traits }

// A pair is two claims that are being judged.
type pair struct {
	old, later *Prepared
	a, b       terms
	cosine     float32
	reader.Bearing
	weighed bool // the two were read together
}

// Judge returns how later bears on old. cosine is that of their topics, and is
// ignored unless both have traits.
func Judge(old, later *Prepared, cosine float32) Verdict {
	return (*Opinions)(nil).Judge(old, later, cosine)
}

// Judge is [Judge] with a second opinion where that could change the verdict.
func (o *Opinions) Judge(old, later *Prepared, cosine float32) Verdict {
	if old.Is(Forgets) || (old.Kind == memory.FactCommitment) != (later.Kind == memory.FactCommitment) {
		return Verdict{}
	}
	p := pair{old: old, later: later, a: old.terms(), b: later.terms(), cosine: cosine}
	if old.traits != nil && later.traits != nil {
		p.Bearing = reader.Compare(old.traits, later.traits, cosine)
		if p.open() {
			o.consult(&p)
		}
	} else {
		p.guess()
	}
	switch {
	case old.Kind == memory.FactCommitment:
		return p.judgeCommitment()
	case old.speaker != later.speaker && !p.sharedMatter():
		return Verdict{}
	case later.Is(Forgets):
		return p.judgeRequestToForget()
	case later.Is(Corrects) && later.RestsOn == old.Key && p.correctable():
		return Verdict{Relation: Retracts, Score: 0.5 + p.Replaces/4 + float32(old.Confidence)/4}
	case p.restates():
		return Verdict{Relation: Restates, Score: (1 + overlap(p.a.all, p.b.all)) / 2}
	case p.barred():
		return Verdict{}
	}
	verdict := weigh(p.chance())
	if verdict.Relation == Unrelated && p.inferredClash() {
		verdict = weigh(doubtAbove)
	}
	if verdict.Relation == Replaces && later.Is(Corrects) {
		verdict.Relation = Retracts
	}
	return verdict
}

// inferredClash reports whether the two compete for one attribute by what a second reader made of either.
// The local model saw no fact there, so its odds are no reason to leave the pair out of the doubts.
func (p *pair) inferredClash() bool {
	return (p.old.Flags|p.later.Flags)&Inferred != 0 && p.old.Kind != Remark && p.later.Kind != Remark && p.sameAttribute() && p.sameSubject() &&
		(p.later.Is(Changes) || p.old.single() && (len(p.a.value) == 0 || !slices.Equal(p.a.value, p.b.value)))
}

// open reports whether the verdict hangs on the pair's bearing, and not on policy alone.
func (p *pair) open() bool {
	if p.old.Kind == memory.FactCommitment {
		return true
	}
	return (p.old.speaker == p.later.speaker || p.sharedMatter()) && !p.later.Is(Forgets) && (!p.barred() || max(p.Replaces, p.Restates) >= doubtAbove || p.old.Rule.Vital())
}

// guess stands in for the learned comparison, by words and attributes alone.
func (p *pair) guess() {
	shared := overlap(p.a.all, p.b.all)
	p.cosine, p.Fulfils = shared, shared
	// One shared word is too little: to sell a red car says nothing of red wine.
	named := overlap(p.a.value, p.b.all) > 0.5 || overlap(p.b.value, p.a.value) == 1 || len(p.a.value) == 0 && overlap(p.b.value, p.a.all) == 1
	switch {
	case p.later.Is(Done) && (named || len(p.b.value) == 0 && shared >= 0.5),
		p.old.Is(Negative) != p.later.Is(Negative) && p.sameAttribute() && named:
		p.Replaces = 0.8
	case p.later.Is(Negative):
	case p.sameAttribute() && p.old.single() && !p.sameValue(),
		p.later.Is(Changes) && !p.sameValue() && (named || p.sameFrame()),
		p.old.Attribute == p.later.Attribute && !p.sameValue() && !p.addsUp() && p.sameFrame():
		p.Replaces = 0.6 + 0.2*shared
	}
}

// addsUp reports whether later is of a kind that a person has many of, in the same words.
func (p *pair) addsUp() bool {
	return !slices.Contains([]memory.Attribute{memory.AttributeOther, "favourite", "colleague", "vehicle"}, p.later.Attribute)
}

// sameFrame reports whether two claims differ only in their values, as two of "my locker is…" do.
func (p *pair) sameFrame() bool {
	frame := without(p.a.all, p.a.value)
	return len(frame) > 0 && !p.old.Is(Done) && slices.Equal(frame, without(p.b.all, p.b.value))
}

func without(terms, these []string) []string {
	return slices.DeleteFunc(slices.Clone(terms), func(term string) bool { return slices.Contains(these, term) })
}

func (p *pair) sameAttribute() bool {
	return p.old.Attribute == p.later.Attribute && p.old.Attribute != memory.AttributeOther
}

func (p *pair) sameSubject() bool {
	return strings.EqualFold(p.old.About, p.later.About) || common(p.a.about, p.b.about) > 0
}

// aboutSomeone reports whether either claim is about a pronoun that could not be resolved.
func (p *pair) aboutSomeone() bool {
	return p.old.About != "" && len(p.a.about) == 0 || p.later.About != "" && len(p.b.about) == 0
}

func (p *pair) namesOldValue() bool { return common(p.a.value, p.b.all) > 0 }

// sharedMatter reports whether one speaker may change what another said: only outright, and only what belongs to neither.
func (p *pair) sharedMatter() bool {
	return p.later.Is(Changes) && (!p.old.Attribute.Personal() || p.old.Attribute == "appointment")
}

// correctable reports whether a correction of the turn before is meant for this claim of it.
func (p *pair) correctable() bool {
	return p.later.Value == "" || p.later.Is(Leans) && !p.old.Rule.Vital() || p.sameAttribute() || p.Replaces >= doubtAbove
}

// restates reports whether later says again what old says. Only the later words
// are quoted from then on, so they must hold all of the old value.
func (p *pair) restates() bool {
	if (p.old.Flags^p.later.Flags)&(Done|Past|Planned) != 0 || p.old.Until.IsZero() != p.later.Until.IsZero() || !p.sameSubject() {
		return false
	}
	if strings.EqualFold(p.old.Text, p.later.Text) && p.old.Asked == p.later.Asked {
		return true
	}
	if len(p.a.value) > 0 && slices.Equal(p.a.all, p.b.all) && slices.Equal(p.a.value, p.b.value) && (p.old.Flags^p.later.Flags)&Negative == 0 && !p.later.Is(Changes) {
		return true
	}
	sameValue := common(p.a.value, p.b.all) == len(p.a.value) && common(p.b.value, p.a.all) == len(p.b.value)
	if (p.old.Flags^p.later.Flags)&Negative != 0 || !sameValue || !slices.Equal(numbers(p.a.all), numbers(p.b.all)) || p.Replaces >= replaceAbove {
		return false
	}
	stated := len(p.a.value) > 0 && p.sameAttribute() && (p.old.single() || p.old.Rule.Vital() && p.later.Rule == p.old.Rule)
	return stated || p.Restates >= 0.5 || slices.Equal(p.a.all, p.b.all) && !p.later.Is(Changes)
}

// barred holds the cases in which later never replaces old, whatever a model says.
func (p *pair) barred() bool {
	old, later := p.old, p.later
	switch {
	case later.Is(Past|Adds) || later.Is(Planned) && later.From.IsZero() && old.Until.IsZero() && !old.Is(Planned) && !later.Is(Changes):
		return true
	case !later.Until.IsZero() && old.Until.IsZero() && old.Kind != Remark && !later.Is(Changes):
		return true // what holds for a while leaves the lasting state alone
	case p.sameAttribute() && old.single() && p.sameSubject() && len(p.a.value) > 0 && slices.Equal(p.a.value, p.b.value) && (old.Flags^later.Flags)&(Negative|Planned) == 0:
		return true // to have moved to where one lives changes nothing
	case p.nothingNew() && !p.sure():
		return true
	case p.aboutSomeone() && !later.Is(Changes):
		return true // nothing says that one "she" is the other
	case (old.About == "") != (later.About == "") && !p.aboutSomeone() && !old.Attribute.NamesPerson() && common(p.b.about, p.a.all)+common(p.a.about, p.b.all) == 0:
		return true // what is said of someone else leaves the speaker's own alone
	case old.Is(Done) && len(p.b.value) > 0 && common(p.b.value, p.a.all)+common(p.a.value, p.b.all) == 0 && !later.Is(Corrects):
		return true // a new job leaves it true that the last one ended
	case old.Is(Past):
		return !later.Is(Corrects) // what happened stays true
	case old.Rule.Vital() && old.Attribute == "health" && later.Attribute == "milestone" && p.sure():
		return false // as a birth ends a pregnancy
	case old.Rule.Vital():
		// One more allergy never cancels another: the claim must name this one, and end or change it.
		dose := old.Attribute == "medication" && p.sameAttribute() && len(numbers(p.a.all)) > 0 && len(numbers(p.b.all)) > 0
		return !later.Is(Negative|Changes) && !dose || !p.namesOldValue() && !p.answersOld() || !p.sameSubject()
	}
	return false
}

// sure reports whether the two were read together, and one plainly replaces the other.
func (p *pair) sure() bool { return p.weighed && p.Replaces >= 0.85 }

// nothingNew reports whether later affirms only values that old has already.
func (p *pair) nothingNew() bool {
	return len(p.b.value) > 0 && common(p.b.value, p.a.all) == len(p.b.value) && common(numbers(p.b.all), p.a.all) == len(numbers(p.b.all)) &&
		!p.later.Is(Changes) && p.old.Is(Negative) == p.later.Is(Negative) && !p.old.Is(Changes|Planned)
}

// answersOld reports whether later is a short answer that the reader is sure is about old.
func (p *pair) answersOld() bool { return p.later.Is(Leans) && p.sameAttribute() && p.Replaces >= 0.9 }

// Below oneMatterCosine, two claims that share no word are seldom on one matter.
const oneMatterCosine = 0.45

// manyAtOnce are the attributes of which one more, said with no word of change, seldom ends the last.
var manyAtOnce = []memory.Attribute{"hobby", "taste", "possession", "skill", "trip", "milestone", "friend", "relative"}

// chance weighs the pair reader's odds by what the two statements say of subject, attribute and change.
func (p *pair) chance() float32 {
	old, later := p.old, p.later
	o := odds(p.Replaces)
	stated := old.Kind != Remark && later.Kind != Remark
	if stated && p.sameAttribute() && p.sameSubject() && old.single() && !old.Is(Negative) && !later.Is(Negative) && !p.sameValue() {
		if o = 3*o + min(0.5, 8*o+0.5*vec.Bit[float64](!p.weighed)); old.Attribute == "occupation" || old.Attribute == "employer" {
			o /= 1 + vec.Bit[float64](p.weighed && !later.Is(Changes)) // a second job is common
		}
		if !later.From.IsZero() {
			o += 10 // the pair reader takes every plan for one that has yet to come
		}
	}
	if stated && p.sameAttribute() && old.Attribute != "identifier" && p.sameFrame() && len(numbers(p.a.value)) > 0 && len(numbers(p.b.value)) > 0 && !p.sameValue() {
		o = 3*o + 1 // the same words with another amount
	}
	switch distant := p.cosine < oneMatterCosine && common(p.a.all, p.b.all) == 0; {
	case !p.weighed:
	case distant:
		o /= 2
	case old.Attribute == "identifier" && p.sameAttribute():
		o /= 8 // orders and tickets add up
	case slices.Contains(manyAtOnce, old.Attribute) && !later.Is(Changes) && old.Is(Negative) == later.Is(Negative) && len(numbers(p.b.all)) == 0:
		o /= 4
	}
	if later.Is(Done) && p.sameAttribute() && p.sameSubject() && p.namesOldValue() {
		o = 3*o + 0.5
	}
	if !p.sameSubject() && !p.namesOldValue() && !old.Attribute.NamesPerson() && common(p.b.about, p.a.all)+common(p.a.about, p.b.all) == 0 {
		o /= 8
	}
	if later.Kind == Remark && !later.Is(Changes) && common(p.a.all, p.b.all) == 0 {
		o /= 16 // it hardly states anything, and nothing but its meaning ties it to old
	} else if later.Kind == Remark {
		o /= 2
	}
	if old.Kind == Remark {
		o *= min(1, 0.1+3*old.Confidence) // the less it states, the less there is to replace
	}
	return float32(o / (1 + o))
}

func (p *pair) sameValue() bool {
	return common(p.a.value, p.b.value) == min(len(p.a.value), len(p.b.value))
}

// judgeCommitment links the report of a deed to its promise, and a repeated
// promise or report to the first.
func (p *pair) judgeCommitment() Verdict {
	a, b := numbers(p.a.all), numbers(p.b.all)
	switch {
	case len(a) > 0 && len(b) > 0 && common(a, b) == 0:
		return Verdict{} // another order, another ticket
	case p.old.Is(Done) == p.later.Is(Done) && (slices.Equal(p.a.all, p.b.all) || p.Restates >= 0.7 && slices.Equal(a, b)):
		return Verdict{Relation: Restates, Score: 1}
	case !p.old.Is(Done) && p.later.Is(Done) && p.Fulfils >= 0.5:
		return Verdict{Relation: Fulfils, Score: p.Fulfils}
	}
	return Verdict{}
}

// judgeRequestToForget takes "forget that" for the turn before, and any other
// request for the claim that it describes best.
func (p *pair) judgeRequestToForget() Verdict {
	score := p.cosine/3 + overlap(p.b.value, p.a.all)/3
	if p.sameAttribute() && p.sameSubject() || p.later.RestsOn == p.old.Key {
		score += 0.4
	}
	if score < 0.4 && p.later.RestsOn != p.old.Key {
		return Verdict{}
	}
	return Verdict{Relation: Hides, Score: score}
}

func common(a, b []string) int {
	return each.Count(a, func(term string) bool {
		_, found := slices.BinarySearch(b, term)
		return found
	})
}

// overlap is the share of the shorter list that the other holds.
func overlap(a, b []string) float32 {
	return float32(common(a, b)) / float32(max(min(len(a), len(b)), 1))
}

func numbers(terms []string) []string {
	return slices.DeleteFunc(slices.Clone(terms), func(term string) bool { return !strings.ContainsFunc(term, unicode.IsDigit) })
}
