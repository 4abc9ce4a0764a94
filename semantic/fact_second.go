package semantic

import (
	"cmp"
	"slices"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader"
	"github.com/rem-rag/remrag/internal/reader/claims"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
)

// onlyInferred reports whether c would be no fact without a second reader.
func (c *claim) onlyInferred() bool { return c.Is(claims.Inferred) && !c.Is(claims.Stated) }

// byHand reports whether a person entered, pinned or restored f.
func (f *fact) byHand() bool {
	return f.pinned || !f.reopened.IsZero() || slices.ContainsFunc(f.sources, func(c *claim) bool { return c.origin == memory.OriginManual })
}

// guarded reports whether no second reader may end f. A stated need of the body is as safe as what is by hand.
func (f *fact) guarded() bool { return f.byHand() || f.rule.Vital() && !f.best().onlyInferred() }

// struckOut reports whether f was withdrawn or corrected, so that no second reader may bring it back.
func (f *fact) struckOut() bool { return f.retracted || f.replacedBy != nil && f.replacedBy.byHand() }

// verdictOn returns what a second reader made of the doubt that later casts on old, or "".
func (l *Ledger) verdictOn(old, later *claim) memory.MarkKind {
	for _, m := range l.of(old.key).verdicts {
		if m.by == later.key && slices.Contains(m.on, old.n) {
			return m.kind
		}
	}
	return ""
}

// settled returns a doubt as a second reader left it.
func (l *Ledger) settled(old, later *claim, doubt claims.Verdict) claims.Verdict {
	verdict := l.verdictOn(old, later)
	if verdict == memory.MarkInferredKept {
		return claims.Verdict{}
	}
	if verdict == memory.MarkInferredReplaced {
		doubt.Relation, doubt.Inferred = claims.Replaces, true
	}
	return doubt
}

// MarkedByHand reports whether any fact of a message was pinned, retracted, corrected or restored.
func MarkedByHand(tx *sqldb.Tx, user int64, key memory.Key) (bool, error) {
	kinds, err := sqldb.Column[string](tx, `SELECT mark FROM fact_marks WHERE user_id = ? AND key = ?`, user, key)
	return slices.ContainsFunc(kinds, func(kind string) bool { return !memory.MarkKind(kind).Inferred() }), err
}

// A Question is a doubt for a second reader to settle. The episodes hold only the statements, with their keys, times and speakers.
type Question struct {
	Earlier, Later memory.Episode
	// Replacement is what follows if the later replaces the earlier.
	Replacement Replacement
	words       string // the earlier's, as a mark names them
}

// Questions returns those of [Views.DisputesOver] that a second reader may settle, and has not been asked about.
func (v Views) Questions(keys []memory.Key) (questions []Question) {
	shown := func(c *claim) memory.Episode {
		said := memory.Fact{Text: c.Text, Asked: c.Asked}.Standalone()
		return memory.Episode{Key: c.key, Message: memory.Message{Role: memory.RoleUser, Speaker: c.speaker, Time: c.at, Text: said}}
	}
	for _, d := range v.DisputesOver(keys) {
		old, later := v.ledger.find(claimID{d.Earlier.Key, d.Earlier.N}), v.ledger.find(claimID{d.Later.Key, d.Later.N})
		view := v.of(later)
		to, verdict := view.bestLink(later)
		earlier := view.factOf(old)
		q := Question{shown(old), shown(later), Replacement{earlier.sources[0].id(), later.id()}, old.Text}
		if to == old && verdict.Relation == claims.Doubts && v.ledger.verdictOn(old, later) == "" && later.origin == "" && old.project == later.project &&
			!earlier.guarded() && !earlier.sources[len(earlier.sources)-1].at.After(later.at) && len(v.Hidden(q.Earlier))+len(v.Hidden(q.Later)) == 0 {
			questions = append(questions, q)
		}
	}
	return questions
}

// Answer stores a second reader's verdict. The two messages must be as they were when q was put.
func (q Question) Answer(w *journal.Write, verdict memory.MarkKind, now time.Time) error {
	_, err := SaveMark(w, q.Earlier.Key, q.words, verdict, q.Later.Key, now)
	return err
}

// dropVerdicts removes what a second reader said of doubts on or by these messages, and returns the messages that it was said of.
func dropVerdicts(w *journal.Write, keys []memory.Key) (changed []memory.Key, err error) {
	type verdict struct {
		key, by memory.Key
		kind    memory.MarkKind
	}
	all, err := sqldb.All(w.Tx, sqldb.Fields(func(v *verdict) []any { return []any{&v.key, &v.by, &v.kind} }),
		`SELECT key, by_key, mark FROM fact_marks WHERE user_id = ? AND by_key <> 0`, w.User.ID)
	dropped := each.Set(keys)
	for _, v := range all {
		if v.kind.Inferred() && (dropped[v.key] || dropped[v.by]) {
			changed = append(changed, v.key)
			err = cmp.Or(err, w.Exec(`DELETE FROM fact_marks WHERE user_id = ? AND key = ? AND by_key = ? AND mark = ?`, w.User.ID, v.key, v.by, string(v.kind)))
		}
	}
	return changed, cmp.Or(err, w.Touch(changed...))
}

// onlyInferred reports whether nothing but a second reader makes f a fact.
func (f *fact) onlyInferred() bool {
	return f.best().onlyInferred() && !slices.ContainsFunc(f.sources, func(c *claim) bool { return c.Kind != claims.Remark && !c.onlyInferred() })
}

// erased reports whether c only holds the place of an inferred claim, until its message is read again.
func (c *claim) erased() bool { return c.Is(claims.Inferred) && c.Wording == "" }

// eraseFinding erases an inferred claim, with the finding that would bring it back.
func eraseFinding(w *journal.Write, c *claim) error {
	linked, err := sqldb.Column[memory.Key](w.Tx, `DELETE FROM claim_links WHERE user_id = ? AND (key = ? AND n = ? OR to_key = ? AND to_n = ?) RETURNING key`,
		w.User.ID, c.key, c.n, c.key, c.n)
	return cmp.Or(err,
		KeepFindings(w, c.key, func(f reader.Finding) bool { return f.Text != c.Wording }),
		w.Exec(`UPDATE claims SET kind = ?, rule = '', flags = ?, wording = '' WHERE user_id = ? AND key = ? AND n = ?`,
			string(claims.Remark), int(claims.Inferred|claims.Void), w.User.ID, c.key, c.n),
		w.Exec(`DELETE FROM fact_marks WHERE user_id = ? AND key = ? AND digest = ?`, w.User.ID, c.key, digest(c.Text)),
		emptyPages(w, c.key), w.Touch(linked...), touchFacts(w, c.key),
	)
}
