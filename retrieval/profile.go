package retrieval

import (
	"cmp"
	"context"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

const (
	defaultProfileChars = 1000
	// profileShare is the part of a block that a profile may take, unless the query asks for nothing else.
	profileShare = 0.4
	// traitChars bounds a fact that is given in its own words.
	traitChars = 120
)

// Profile returns a few lines on who a user is now.
func (r *Retriever) Profile(ctx context.Context, caller Caller, p memory.ProfileQuery) (memory.Profile, error) {
	profile := memory.Profile{Facts: []memory.Fact{}}
	q := r.newQuery(caller, memory.Query{User: p.User, Project: p.Project, MaxChars: cmp.Or(p.MaxChars, defaultProfileChars)})
	if found, err := q.findUser(ctx); !found || err != nil {
		return profile, err
	}
	var err error
	if q.mind, err = r.Minds.Hold(ctx, q.user, semantic.LedgerPart); err != nil {
		return profile, err
	}
	defer q.mind.Release()
	b := newBlock(q.Query)
	b.addProfile(q.facts().Profile(), budgetOf(q.Query))
	profile.Facts = each.Map(b.traits, func(t semantic.Trait) memory.Fact { return t.Fact })
	profile.Prompt = b.render()
	return profile, nil
}

func (q *query) addProfile(context.Context) error {
	if q.Query.Profile || q.understood.Kind == reader.Profile {
		q.Request.Profile = q.facts().Profile()
	}
	return nil
}

// packProfile adds the facts that the query may see, less those that stand among the rules.
func (s *search) packProfile(b *block, budget size) {
	traits := each.Where(s.Profile, func(t semantic.Trait) bool {
		return s.visible(s.entry(t.Key)) && (t.Kind != memory.FactRule || !b.holds(sectionRules, t.Key))
	})
	if !s.is(reader.Profile) {
		budget = b.used.plus(budget.minus(b.used).share(profileShare))
	}
	b.addProfile(traits, budget)
}

// addProfile adds the facts that fit, in order, on one line for each attribute of each person.
func (b *block) addProfile(traits []semantic.Trait, limit size) {
	for i, t := range traits {
		if limit.chars-b.used.chars < leastChars {
			return
		}
		undo, n := b.mark(), &sentence{text: valueOf(t.Fact) + " (" + t.ValidFrom.Format(time.DateOnly) + ")", place: i}
		if b.add(line{section: sectionProfile, prefix: profilePrefix(t.Fact)}, n); b.used.within(limit) {
			b.traits = append(b.traits, t)
		} else {
			undo([]*sentence{n})
		}
	}
}

func profilePrefix(f memory.Fact) string { return bullet + escape(topicOf(f)) + ": " }

func topicOf(f memory.Fact) string {
	topic := string(f.Attribute)
	if f.About != f.Subject {
		topic += " of " + text.Clip(f.About, maxLabelBytes)
	}
	if f.Subject != "user" {
		topic = authorOf(&Doc{Episode: memory.Episode{Message: memory.Message{Speaker: f.Subject}}}) + "'s " + topic
	}
	switch f.Basis {
	case memory.BasisNoted:
		topic += " (agent's note)"
	case memory.BasisInferred:
		topic += " (inferred)"
	}
	return topic
}

// valueOf gives a fact's own words where its value alone could mislead, and a model's wording with its quotation.
func valueOf(f memory.Fact) string {
	if f.Quote != "" && f.Quote != f.Text {
		return memory.Fact{Text: text.Clip(f.Text, traitChars), Quote: text.Clip(f.Quote, traitChars), Asked: f.Asked}.Standalone()
	}
	if f.Value == "" || f.Negative || f.Attribute == "routine" || f.Kind == memory.FactRule && f.Attribute != "name" || f.Attribute == memory.AttributeOther || f.Basis == memory.BasisManual || f.Quote != "" {
		return `"` + text.Clip(f.Standalone(), traitChars) + `"`
	}
	return f.Value
}
