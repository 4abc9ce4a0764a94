package dashboard

import (
	"errors"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/memory"
)

// A mention is a memory as another page names it.
type mention struct {
	Text, Href string
	Time       time.Time
	Project    string
	Archived   bool
	// Ended says how what it states ceased to hold at EndedAt, if it did.
	Ended   string
	EndedAt time.Time
	// Reworded is true if Text is an earlier wording.
	Reworded bool
	updated  time.Time
}

// mentions looks up memories of any layer.
func (v *visit) mentions(ids []string) (map[string]mention, error) {
	found := map[string]mention{}
	for _, id := range ids {
		if _, seen := found[id]; seen {
			continue
		}
		m, err := v.mention(id)
		if errors.Is(err, memory.ErrNotFound) {
			m = mention{Text: "A summary or procedure that has since been replaced"}
		} else if err != nil {
			return nil, err
		}
		found[id] = m
	}
	return found, nil
}

func (v *visit) mention(id string) (mention, error) {
	if message, err := v.engine.Message(v.ctx, v.item(id)); err == nil {
		return v.mentionOf(message)
	} else if !errors.Is(err, memory.ErrNotFound) {
		return mention{}, err
	}
	s, err := v.engine.Summary(v.ctx, v.item(id))
	if !errors.Is(err, memory.ErrNotFound) {
		m := mention{Text: "Summary: " + s.Title, Href: v.Link("topics", "id", id), Time: s.Time, Project: s.Project}
		if s.Outdated != nil {
			m.Ended = "outdated in part"
		}
		return m, err
	}
	p, err := v.engine.Procedure(v.ctx, v.item(id))
	return mention{Text: "Procedure: " + p.Name, Href: v.Link("procedures") + "#" + id, Time: p.Time, Project: p.Project}, err
}

// endings say how a message stands once its fact has one of these statuses.
var endings = map[memory.FactStatus]string{
	memory.FactReplaced: "outdated", memory.FactExpired: "expired", memory.FactRetracted: "retracted", memory.FactHidden: "hidden",
}

func (v *visit) mentionOf(e memory.Episode) (mention, error) {
	m := mention{Text: e.Text, Href: v.Link("message", "id", e.Ref), Time: e.Time, Project: e.Project, Archived: e.Archived, updated: e.Updated}
	facts, err := v.engine.FactsOf(v.ctx, v.item(e.Ref))
	ended := each.Where(facts.Items, func(f memory.Fact) bool { return endings[f.Status] != "" })
	if len(ended) > 0 {
		if m.Ended, m.EndedAt = endings[ended[0].Status], ended[0].ValidTo; len(ended) < len(facts.Items) {
			m.Ended += " in part"
		}
	}
	return m, err
}

// asItWas gives a message the wording that it had at an earlier time.
func (v *visit) asItWas(id string, m mention, then time.Time) (mention, error) {
	history, err := v.engine.History(v.ctx, v.item(id))
	present := m.Text
	for _, wording := range history.Items {
		if !wording.Time.After(then) {
			m.Text = wording.Text
		}
	}
	m.Reworded = m.Text != present
	return m, err
}

// sources returns the first few of the messages that a memory rests on.
func (v *visit) sources(ids []string, most int) ([]mention, error) {
	ids = ids[:min(len(ids), most)]
	found, err := v.mentions(ids)
	return each.Map(ids, func(id string) mention { return found[id] }), err
}
