package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// Facts returns a page of what holds about a user, oldest first.
func (e *Engine) Facts(ctx context.Context, q memory.FactQuery) (memory.Page[memory.Fact], error) {
	limit, err := pageSize(q.Paging)
	after, badCursor := parseFactCursor(q.Cursor)
	if err = cmp.Or(err, badCursor); err != nil {
		return pageOf[memory.Fact](nil), err
	}
	facts, err := e.AllFacts(ctx, q)
	facts = slices.DeleteFunc(facts, func(f memory.Fact) bool { return q.Cursor != "" && semantic.CompareFacts(f, after) <= 0 })
	page := pageOf(facts[:min(limit, len(facts))])
	if len(facts) > limit {
		page.Next = strconv.FormatInt(facts[limit-1].ValidFrom.UnixMicro(), 36) + "~" + facts[limit-1].ID
	}
	return page, err
}

// AllFacts is [Engine.Facts] without paging. It costs no more than one page does.
func (e *Engine) AllFacts(ctx context.Context, q memory.FactQuery) (facts []memory.Fact, err error) {
	err = cmp.Or(valid.Name("project", q.Project, false), valid.Time("as_of", q.AsOf),
		valid.Choice("kind", q.Kind, append(claims.AssertableKinds(), memory.FactCommitment)...),
		valid.Choice("status", q.Status, memory.FactCurrent, memory.FactReplaced, memory.FactRetracted, memory.FactExpired, memory.FactHidden, memory.FactOpen, memory.FactDone))
	if err != nil {
		return nil, err
	}
	commitments := q.Kind == memory.FactCommitment || q.Subject == "assistant" || q.Status == memory.FactOpen || q.Status == memory.FactDone
	err = withIndex(ctx, e, q.User, semantic.LedgerPart, func(ledger *semantic.Ledger) error {
		facts = ledger.View(q.Project, q.AsOf, e.cfg.Rules).Across(q.AllProjects).At(e.now(), "").Facts(q.History || q.Status != "")
		return nil
	})
	return slices.DeleteFunc(facts, func(f memory.Fact) bool {
		return q.Kind != "" && f.Kind != q.Kind || q.Status != "" && f.Status != q.Status ||
			q.Subject != "" && f.Subject != q.Subject || f.Kind == memory.FactCommitment && !commitments
	}), err
}

func parseFactCursor(cursor string) (memory.Fact, error) {
	at, id, _ := strings.Cut(cursor, "~")
	micros, err := strconv.ParseInt(at, 36, 64)
	if cursor != "" && (err != nil || id == "") {
		return memory.Fact{}, valid.Errorf("cursor", "it is not one that a page gave; leave it out to start again")
	}
	return memory.Fact{ID: id, ValidFrom: time.UnixMicro(micros)}, nil
}

// Doubts returns pairs of facts that were both kept, though the later may
// replace the earlier. The likeliest come first.
func (e *Engine) Doubts(ctx context.Context, q memory.DoubtQuery) (page memory.Page[memory.Doubt], err error) {
	limit, err := pageSize(memory.Paging{Limit: q.Limit})
	if err = cmp.Or(err, valid.Name("project", q.Project, false)); err != nil {
		return page, err
	}
	err = withIndex(ctx, e, q.User, semantic.LedgerPart, func(ledger *semantic.Ledger) error {
		doubts := ledger.View(q.Project, time.Time{}, e.cfg.Rules).Across(q.AllProjects).At(e.now(), "").Doubts()
		page = pageOf(doubts[:min(limit, len(doubts))])
		return nil
	})
	return page, err
}

// SettleDoubt decides one of [Engine.Doubts], and returns the earlier fact as it then stands.
// If both hold, that fact counts as reopened: see [Engine.RestoreFact].
func (e *Engine) SettleDoubt(ctx context.Context, s memory.Settlement) (memory.Fact, error) {
	if err := cmp.Or(e.mayWrite(s.User), valid.Name("earlier", s.Earlier, true), valid.Name("later", s.Later, true)); err != nil {
		return memory.Fact{}, err
	}
	return e.markFact(ctx, memory.Item{User: s.User, ID: s.Earlier}, func(w *journal.Write, earlier semantic.Found) error {
		return valid.NotFound(earlier.Settle(w, s.Later, s.Replaces, e.now()), "fact", s.Later)
	})
}

func (e *Engine) withFact(ctx context.Context, item memory.Item, fn func(semantic.Found)) error {
	if err := valid.Name("id", item.ID, true); err != nil {
		return err
	}
	return withIndex(ctx, e, item.User, semantic.LedgerPart, func(ledger *semantic.Ledger) error {
		found, err := ledger.FindAt(item.ID, e.cfg.Rules, e.now())
		if err == nil {
			fn(found)
		}
		return valid.NotFound(err, "fact", item.ID)
	})
}

// Fact returns one fact.
func (e *Engine) Fact(ctx context.Context, item memory.Item) (fact memory.Fact, err error) {
	err = e.withFact(ctx, item, func(found semantic.Found) { fact = found.Fact() })
	return fact, err
}

// FactsOf returns the facts that a message states, whether or not they still hold.
func (e *Engine) FactsOf(ctx context.Context, item memory.Item) (page memory.Page[memory.Fact], err error) {
	message, err := e.Message(ctx, item)
	if err != nil {
		return page, err
	}
	err = withIndex(ctx, e, item.User, semantic.LedgerPart, func(ledger *semantic.Ledger) error {
		page = pageOf(ledger.View("", time.Time{}, e.cfg.Rules).Across(true).At(e.now(), "").FactsOf(message.Key))
		return nil
	})
	return page, err
}

// Timeline returns a fact with all that it replaced and all that replaced it, oldest first.
func (e *Engine) Timeline(ctx context.Context, item memory.Item) (page memory.Page[memory.Fact], err error) {
	err = e.withFact(ctx, item, func(found semantic.Found) { page = pageOf(found.Timeline()) })
	return page, err
}

// AssertFact stores a fact entered by hand, as a message whose origin is manual.
// Like any statement, it may restate or replace an earlier one.
func (e *Engine) AssertFact(ctx context.Context, a memory.Assertion) (memory.Fact, error) {
	source, err := e.storeAssertion(ctx, a)
	if err != nil {
		return memory.Fact{}, err
	}
	return e.Fact(ctx, memory.Item{User: a.User, ID: source.Ref + ".0"})
}

func (e *Engine) storeAssertion(ctx context.Context, a memory.Assertion) (memory.Episode, error) {
	err := cmp.Or(valid.Text("text", a.Text, true, valid.MaxFactBytes),
		valid.Choice("kind", a.Kind, claims.AssertableKinds()...), valid.Choice("rule", a.Rule, memory.RuleKinds()...))
	if err != nil {
		return memory.Episode{}, err
	}
	if a.Rule != "" && a.Kind != "" && a.Kind != memory.FactRule {
		return memory.Episode{}, valid.Errorf("rule", "a fact of kind %s is no rule; leave out one of the two", a.Kind)
	}
	m := memory.Message{
		User: a.User, Text: a.Text, Speaker: a.Speaker, Project: a.Project, Time: a.Time, Origin: memory.OriginManual,
		Metadata: map[string]any{},
	}
	if a.Kind != "" {
		m.Metadata[claims.KindKey] = string(a.Kind)
	}
	if a.Rule != "" {
		m.Metadata[claims.RuleKey] = string(a.Rule)
	}
	if (a.Kind == memory.FactRule || a.Rule != "") && e.cfg.Rules != nil {
		said, err := e.claimsOf(ctx, m)
		if err != nil {
			return memory.Episode{}, err
		}
		if rule := said[0].Rule; !slices.Contains(e.cfg.Rules, rule) {
			return memory.Episode{}, memory.Errorf(memory.ErrForbidden, "rule", "the operator does not allow %s rules; assert it as another kind of fact", rule)
		}
	}
	receipt, err := e.Remember(ctx, m)
	if err != nil {
		return memory.Episode{}, err
	}
	if receipt.Added == 0 {
		return memory.Episode{}, memory.Errorf(memory.ErrConflict, "text", "nothing of it was stored; check that it is not all private, and that memory is on for its user and project")
	}
	return e.Message(ctx, memory.Item{User: a.User, ID: receipt.IDs[0]})
}

// claimsOf reads a message that is not stored yet.
func (e *Engine) claimsOf(ctx context.Context, m memory.Message) ([]claims.Read, error) {
	turn := reader.Turn{Message: m}
	readings, err := e.encoder.Read(ctx, turn)
	if err != nil {
		return nil, err
	}
	return claims.Of(turn, readings[0]), nil
}

// CorrectFact replaces a fact, pinned or not, with one entered by hand, which
// it returns. Erasing the correction reopens the old fact. The same words change nothing.
func (e *Engine) CorrectFact(ctx context.Context, c memory.FactCorrection) (memory.Fact, error) {
	if err := e.mayWrite(c.User); err != nil {
		return memory.Fact{}, err
	}
	a := memory.Assertion{User: c.User, Text: c.Text, Time: c.Time}
	var old memory.Fact
	var lastSaid time.Time
	err := e.withFact(ctx, c.Item, func(found semantic.Found) {
		old, lastSaid, a.Speaker = found.Fact(), found.LastSaid(), found.Speaker()
	})
	switch {
	case err != nil:
		return old, err
	case old.Status == memory.FactReplaced || old.Status == memory.FactRetracted || old.Status == memory.FactHidden:
		return memory.Fact{}, memory.Errorf(memory.ErrConflict, "id", "this fact is %s; correct the current one, or assert a new one", old.Status)
	case old.Kind == memory.FactCommitment:
		return memory.Fact{}, valid.Errorf("id", "a commitment is the assistant's own word; retract it instead")
	case old.Status == memory.FactCurrent && strings.Join(strings.Fields(c.Text), " ") == strings.Join(strings.Fields(old.Text), " "):
		return old, nil
	case a.Time.IsZero():
		a.Time = slices.MaxFunc([]time.Time{e.now(), lastSaid.Add(time.Second)}, time.Time.Compare)
	case a.Time.UnixMicro() <= lastSaid.UnixMicro():
		return memory.Fact{}, valid.Errorf("time", "the fact was last stated at %s; give a later time, or retract it", lastSaid.Format(time.RFC3339))
	}
	a.Project = old.Project
	said, err := e.claimsOf(ctx, memory.Message{Text: c.Text, Origin: memory.OriginManual})
	if err != nil {
		return memory.Fact{}, err
	}
	// The kind carries over, except that "I'm not allergic after all" is no safety rule.
	if said[0].Rule == "" && (old.Rule == "" || !said[0].Is(claims.Negative)) {
		a.Kind, a.Rule = old.Kind, old.Rule
	}
	source, err := e.storeAssertion(ctx, a)
	if err != nil {
		return memory.Fact{}, err
	}
	_, err = e.markFact(ctx, c.Item, func(w *journal.Write, found semantic.Found) error {
		if found.Unlinked() {
			return found.Mark(w, memory.MarkRetracted, 0, source.Time)
		}
		if found.Fact().Status != memory.FactReplaced { // or else its words alone closed it, and that was told
			if err := e.encoder.TellReplaced(w, semantic.Replacement{ID: old.ID, By: source.Ref + ".0"}); err != nil {
				return err
			}
		}
		return found.Mark(w, memory.MarkCorrected, source.Key, source.Time)
	})
	if err != nil {
		return memory.Fact{}, fmt.Errorf("the new fact is stored, but the old one is not closed; retract it: %w", err)
	}
	return e.Fact(ctx, memory.Item{User: c.User, ID: source.Ref + ".0"})
}

// PinFact puts a fact in every block and keeps it from fading. Only a fact
// entered by hand can then replace it. Pinning a replaced fact reopens it.
func (e *Engine) PinFact(ctx context.Context, item memory.Item) (memory.Fact, error) {
	return e.markFact(ctx, item, func(w *journal.Write, found semantic.Found) error {
		if found.Unlinked() {
			return valid.Errorf("id", "this inferred fact cannot be pinned; assert it, and pin that")
		}
		return cmp.Or(found.Unmark(w, memory.MarkRetracted), found.Mark(w, memory.MarkPinned, 0, e.now()))
	})
}

// UnpinFact undoes [Engine.PinFact].
func (e *Engine) UnpinFact(ctx context.Context, item memory.Item) (memory.Fact, error) {
	return e.markFact(ctx, item, func(w *journal.Write, found semantic.Found) error { return found.Unmark(w, memory.MarkPinned) })
}

// RetractFact withdraws a fact as never having been true. What it replaced
// holds again. Its messages stay, marked as outdated; [Engine.Forget] erases them.
func (e *Engine) RetractFact(ctx context.Context, item memory.Item) (memory.Fact, error) {
	return e.markFact(ctx, item, func(w *journal.Write, found semantic.Found) error {
		return found.Mark(w, memory.MarkRetracted, 0, e.now())
	})
}

// RestoreFact undoes [Engine.RetractFact], or reopens a fact that was wrongly
// replaced, expired or hidden. What is said after that may close it again.
func (e *Engine) RestoreFact(ctx context.Context, item memory.Item) (memory.Fact, error) {
	return e.markFact(ctx, item, func(w *journal.Write, found semantic.Found) error { return found.Reopen(w, e.now()) })
}

// markFact changes a fact's marks, and returns it as it then stands.
func (e *Engine) markFact(ctx context.Context, item memory.Item, change func(*journal.Write, semantic.Found) error) (memory.Fact, error) {
	if err := valid.Name("id", item.ID, true); err != nil {
		return memory.Fact{}, err
	}
	f, err := e.newFinder(ctx, item.User, []string{item.ID})
	if err != nil {
		return memory.Fact{}, err
	}
	err = e.write(ctx, item.User, func(w *journal.Write) error {
		found, err := f.fact(w, item.ID, e.cfg.Rules, e.now())
		if err != nil {
			return valid.NotFound(err, "fact", item.ID)
		}
		return change(w, found)
	})
	if err != nil {
		return memory.Fact{}, err
	}
	return e.Fact(ctx, item)
}
