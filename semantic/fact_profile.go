package semantic

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

// profileOrder lists the attributes of a profile, the most important first.
var profileOrder = []memory.Attribute{
	"name", "allergy", "home", "occupation", "employer", "partner", "child", "health", "medication", "diet", "age", "pet", "education",
	"language", "origin", "goal", "project", "hobby", "favourite", "taste", "relative", "vehicle", "birthday", "gender", "work", "belief",
	"skill", "routine", "housing", "tool", "decision", "convention", "setup", "milestone", "friend", "colleague", "device",
}

const (
	// profileConfidence is how sure a fact must be to stand in every prompt.
	profileConfidence = 0.8
	// Each further value of an attribute falls by furtherValue places, a fact about someone else by aboutAnother, and a denial by denial.
	furtherValue, aboutAnother, denial = 5, 16, 8
)

// A Trait is a fact of a profile, with the message that it is quoted from.
type Trait struct {
	memory.Fact
	Key memory.Key
}

// Profile returns the lasting facts that say who someone is now, the most
// important first. The order depends on the facts alone.
func (v *View) Profile() []Trait {
	var traits []Trait
	hidden, withhold := v.hiddenToday(), v.Withhold()
	v.each(func(f *fact) {
		if !f.holds() || !f.listed() || f.kind == memory.FactCommitment || hidden[f.best()] {
			return
		}
		c, t := f.best(), Trait{f.export(), f.best().key}
		// A need of the body stays, even if it names what was to be forgotten.
		if said := t.Standalone() + " " + t.About; withhold != nil && !f.rule.Vital() && withhold(c.key, c.at, said) != said {
			return
		}
		someDay := c.Is(claims.Planned) && c.From.IsZero() && f.kind != memory.FactGoal // a plan with a day holds once that has come
		current := v.begun(c) && !someDay && !c.Is(claims.Done|claims.Past) && f.expires.IsZero()
		sure := t.Confidence >= profileConfidence && (len(text.ContentTerms(t.Value)) > 0 || c.Wording != "") &&
			(t.About == t.Subject || t.About != someone && !reader.IsPronoun(t.About)) && (slices.Contains(profileOrder, t.Attribute) || c.Is(claims.Custom))
		instructs := f.rule == memory.RuleInstruction || f.rule == memory.RuleProhibition // it says nothing of who they are
		if f.pinned || f.rule.Vital() || current && (sure || t.Basis == memory.BasisManual && !instructs) {
			traits = append(traits, t)
		}
	})
	// Of one attribute, what was said most often comes first, and then what was said last.
	slices.SortFunc(traits, func(a, b Trait) int {
		if a.Attribute != b.Attribute || a.Attribute.Single() {
			return cmp.Or(strings.Compare(string(a.Attribute), string(b.Attribute)), CompareFacts(b.Fact, a.Fact))
		}
		return cmp.Or(len(b.Sources)-len(a.Sources), cmp.Compare(b.Confidence, a.Confidence), CompareFacts(b.Fact, a.Fact))
	})
	type slot struct {
		subject, about string
		attribute      memory.Attribute
		noted          bool // an agent's note never takes the place of the person's own word
	}
	values, places := map[slot][][]string{}, map[string]int{}
	traits = slices.DeleteFunc(traits, func(t Trait) bool {
		at, terms := slot{t.Subject, strings.ToLower(t.About), t.Attribute, t.Basis == memory.BasisNoted || t.Basis == memory.BasisInferred}, text.ContentTerms(t.Value)
		vital := t.Pinned || t.Rule.Vital()
		if !vital && len(values[at]) > 0 && t.Attribute.Single() && t.Attribute != "occupation" && t.Attribute != "employer" {
			return true // the newest came first
		}
		if !vital && slices.ContainsFunc(values[at], func(known []string) bool { return len(terms) > 0 && (within(terms, known) || within(known, terms)) }) {
			return true
		}
		if places[t.ID] = t.place(len(values[at])); vital {
			places[t.ID] = 1
		}
		values[at] = append(values[at], terms)
		return false
	})
	slices.SortStableFunc(traits, func(a, b Trait) int { return places[a.ID] - places[b.ID] })
	return traits
}

// place ranks t, given how many values of its attribute come before it.
func (t *Trait) place(before int) int {
	place := slices.Index(profileOrder, t.Attribute)
	if place < 0 {
		place = len(profileOrder) / 2
	}
	if t.About != t.Subject {
		place += aboutAnother
	}
	if t.Negative {
		place += denial
	}
	return place + furtherValue*before
}

func within(terms, others []string) bool {
	return len(terms) > 0 && !slices.ContainsFunc(terms, func(term string) bool { return !slices.Contains(others, term) })
}
