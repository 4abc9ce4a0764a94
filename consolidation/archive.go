package consolidation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// readMemories returns messages in order of arrival, with what the record knows of them.
func readMemories(tx *sqldb.Tx, user journal.User, keys []memory.Key) ([]*Memory, error) {
	episodes, err := episodic.Several(tx, user, keys)
	if err != nil {
		return nil, err
	}
	fades, err := episodic.Fades(tx, user.ID, keys)
	if err != nil {
		return nil, err
	}
	passages, err := semantic.PassagesOf(tx, user.ID, keys)
	if err != nil {
		return nil, err
	}
	scores, err := readScores(tx, user.ID, keys)
	if err != nil {
		return nil, err
	}
	memories := make([]*Memory, len(episodes))
	for i, episode := range episodes {
		episode.Metadata = nil
		m := &Memory{Episode: episode, Kept: episodic.All(episode.Text), Passages: passages[episode.Key], score: scores[episode.Key]}
		if fade, faded := fades[m.Key]; faded {
			if !fade.Kept.Fits(m.Text) {
				return nil, episodic.ErrMisfit
			}
			m.Kept, m.Gist, m.Faint, m.Passages = fade.Kept, fade.Gist, fade.Faint, fade.Kept.Widen(m.Passages)
		}
		memories[i] = m
	}
	return memories, nil
}

// unfade gives archived messages back the text that their prior fades left, or
// else all of it, and queues them for the vectors that they then lack. A running
// pass begins again, since it counts on their copies in the archive.
func unfade(w *journal.Write, keys []memory.Key, priors []episodic.Fade, due time.Time) error {
	memories, err := readMemories(w.Tx, w.User, keys)
	if err != nil {
		return err
	}
	priorOf := map[memory.Key]episodic.Fade{}
	for _, prior := range priors {
		priorOf[prior.Key] = prior
	}
	var whole []memory.Key
	for _, m := range memories {
		prior, fadedBefore := priorOf[m.Key]
		if fadedBefore {
			err, m.Passages = episodic.SetFade(w, prior, m.Text), prior.Kept.Narrow(m.Passages)
		} else {
			err, whole = episodic.SetWhole(w, m.Key, m.Text), append(whole, m.Key)
		}
		if err := cmp.Or(err, semantic.SetPassages(w, m.Key, m.Passages), episodic.EnqueueForVectors(w, due, m.Key)); err != nil {
			return err
		}
	}
	return cmp.Or(episodic.DropCopies(w, whole), renew(w, keys), w.MarkErasure())
}

// Release takes messages out of the archive and of every summary, before they
// are corrected or erased. The first duplicate of each takes its place.
func Release(w *journal.Write, keys []memory.Key) error {
	if err := cmp.Or(w.MarkErasure(), episodic.DropCopies(w, keys), semantic.BlankSummaries(w, keys)); err != nil {
		return err
	}
	successors, err := episodic.Inherit(w, keys)
	if err != nil || len(successors) == 0 {
		return err
	}
	return unfade(w, successors, nil, time.UnixMicro(0))
}

// Archive gives messages the fades that they had in another store, whether or not they are encoded yet.
func Archive(w *journal.Write, fades map[memory.Key]episodic.Fade) error {
	memories, err := readMemories(w.Tx, w.User, slices.Sorted(maps.Keys(fades)))
	if err != nil || len(fades) == 0 {
		return err
	}
	texts, err := uncopied(w.Tx, w.User.ID, memories)
	if err != nil {
		return err
	}
	blocks, err := episodic.Pack(texts)
	if err != nil {
		return err
	}
	err = episodic.SaveBlocks(w, blocks)
	for _, m := range memories {
		fade := fades[m.Key]
		fade.Faint = semantic.Faint(fade.Kept.Lost(m.Passages))
		err = cmp.Or(err, episodic.SetFade(w, fade, m.Text), semantic.SetPassages(w, m.Key, fade.Kept.Narrow(m.Passages)))
	}
	return cmp.Or(err, w.MarkErasure()) // a pass that is running has not seen these copies, and must begin again
}

// uncopied returns the texts of those memories that have no copy in the archive.
func uncopied(tx *sqldb.Tx, user int64, memories []*Memory) (episodic.Texts, error) {
	texts := episodic.Texts{}
	for _, m := range memories {
		texts[m.Key] = m.Text
	}
	copied, err := episodic.Copied(tx, user, slices.Sorted(maps.Keys(texts)))
	for key := range copied {
		delete(texts, key)
	}
	return texts, err
}

// Count adds summaries and gists to stats.
func Count(tx *sqldb.Tx, owners journal.Owners, stats *memory.Stats) error {
	gists, err := episodic.GistChars(tx, owners)
	if err != nil {
		return err
	}
	summaries, chars, err := semantic.CountSummaries(tx, owners)
	stats.Summaries, stats.ActiveChars = summaries, stats.ActiveChars+gists+chars
	return err
}

// CheckUser reads the user's whole archive, and follows every reference that sleep has made.
func (c *Consolidator) CheckUser(ctx context.Context, user journal.User) (problems []string, err error) {
	err = c.DB.Read(ctx, func(tx *sqldb.Tx) error {
		if problems, err = episodic.CheckArchive(tx, user); err != nil {
			return err
		}
		summaries, err := semantic.Summaries(tx, user)
		for _, s := range summaries {
			var n int
			if err == nil {
				n, err = episodic.CountOf(tx, user.ID, s.Sources)
			}
			if err == nil && n < len(s.Sources) {
				problems = append(problems, fmt.Sprintf("the summary %s cites missing messages; forget it", s.ID))
			}
		}
		return err
	})
	return problems, err
}
