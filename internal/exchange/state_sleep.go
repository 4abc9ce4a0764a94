package exchange

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rem-rag/remrag/consolidation"
	"github.com/rem-rag/remrag/episodic"
	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/internal/store/journal"
	"github.com/rem-rag/remrag/internal/store/sqldb"
	"github.com/rem-rag/remrag/internal/valid"
	"github.com/rem-rag/remrag/memory"
	"github.com/rem-rag/remrag/semantic"
)

// importedPass stands for a sleep in another store, which cannot be undone in this one.
const importedPass = 0

// A faded is what is active of an archived message.
type faded struct {
	Message string    `json:"message"`
	Time    time.Time `json:"time"`
	// Bytes is the length of the whole text, of which Kept are spans.
	Bytes int      `json:"bytes"`
	Kept  [][2]int `json:"kept,omitempty"`
	Gist  string   `json:"gist,omitempty"`
	// Twin is the message that it was merged into.
	Twin string `json:"twin,omitempty"`
}

func exportFades(x *exporting) ([]faded, error) {
	fades, err := episodic.ChangedFades(x.tx, journal.Delta{User: x.user})
	return each.Map(fades, func(f episodic.Fade) faded {
		kept := each.Map(f.Kept, func(span memory.Span) [2]int { return [2]int{span.Start, span.End} })
		return faded{Message: x.ids[f.Key], Time: f.Time, Bytes: x.archivedBytes[f.Key], Kept: kept, Gist: f.Gist, Twin: x.ids[f.Twin]}
	}), err
}

func checkFade(e *Store, f *faded) error {
	f.Gist = e.Redactor.Text(f.Gist, nil)
	return cmp.Or(requireTime("time", f.Time), valid.Text("gist", f.Gist, false, valid.MaxTextBytes))
}

func restoreFade(r *restoring, f faded) error {
	m, err := episodic.Find(r.w.Tx, r.w.User, f.Message)
	if err != nil || m.Archived {
		return err
	}
	fade := episodic.Fade{Key: m.Key, Pass: importedPass, Time: f.Time, Gist: f.Gist}
	fade.Kept = each.Map(f.Kept, func(span [2]int) memory.Span { return memory.Span{Start: span[0], End: span[1]} })
	if f.Twin != "" {
		if fade.Twin, err = episodic.Identify(r.w.Tx, r.w.User, f.Twin); err != nil {
			return err
		}
	}
	if len(m.Text) != f.Bytes || fade.Twin == m.Key || !fade.Kept.Fits(m.Text) || !utf8.ValidString(fade.Kept.Text(m.Text)) {
		return memory.ErrNotFound // it stays whole
	}
	r.fades[m.Key] = fade
	return nil
}

// A portableSummary is a summary with its sources named by id.
type portableSummary struct {
	ID       string          `json:"id"`
	Title    string          `json:"title"`
	Text     string          `json:"text"`
	Inferred bool            `json:"inferred,omitempty"`
	Session  string          `json:"session,omitempty"`
	Project  string          `json:"project,omitempty"`
	Tags     []string        `json:"tags,omitempty"`
	Since    time.Time       `json:"since"`
	Time     time.Time       `json:"time"`
	Sources  []string        `json:"sources"`
	Quotes   []portableQuote `json:"quotes,omitempty"`
	// What follows lets a later sleep add to it.
	Space    string  `json:"space,omitempty"`
	Centroid []byte  `json:"centroid,omitempty"`
	Cohesion float64 `json:"cohesion,omitempty"`
	Formed   int     `json:"formed"`
}

type portableQuote struct {
	Message string `json:"message"`
	Text    string `json:"text"`
}

func exportSummaries(x *exporting) (all []portableSummary, err error) {
	summaries, err := semantic.Summaries(x.tx, x.user)
	for _, s := range summaries {
		item := portableSummary{
			ID: s.ID, Title: s.Title, Text: s.Text, Inferred: s.Inferred, Session: s.Session, Project: s.Project, Tags: s.Tags,
			Since: s.Since, Time: s.Time, Space: s.Space, Centroid: vec.Bytes(s.Centroid), Cohesion: s.Cohesion, Formed: s.Formed,
		}
		item.Sources = each.Map(s.Sources, func(key memory.Key) string { return x.ids[key] })
		item.Quotes = each.Map(s.Quotes, func(q semantic.Quote) portableQuote { return portableQuote{x.ids[q.Source], q.Text} })
		all = append(all, item)
	}
	return all, err
}

// maxCentroidBytes is wider than any model's vectors.
const maxCentroidBytes = 16 << 10

func checkSummary(e *Store, s *portableSummary) error {
	s.Title, s.Text, s.Tags = e.Redactor.Text(s.Title, nil), e.Redactor.Text(s.Text, nil), e.Redactor.Texts(s.Tags, nil)
	for i, q := range s.Quotes {
		if s.Quotes[i].Text = e.Redactor.Text(q.Text, nil); !slices.Contains(s.Sources, q.Message) {
			return valid.Errorf("quotes", "one is of a message that is not among the sources; export the user again")
		}
	}
	if len(s.Sources) == 0 || len(s.Centroid) > maxCentroidBytes || s.Formed != int(int32(s.Formed)) {
		return valid.Errorf("sources", "they are missing, or their figures are out of range; export the user again")
	}
	return cmp.Or(valid.Name("id", s.ID, true), valid.Text("title", s.Title, false, valid.MaxLabelBytes), valid.Text("text", s.Text, false, valid.MaxTextBytes),
		valid.Name("session", s.Session, false), e.Redactor.Name("session", s.Session), valid.Name("project", s.Project, false),
		e.Redactor.Name("project", s.Project), valid.Tags(s.Tags), valid.Name("space", s.Space, false), requireTime("since", s.Since), requireTime("time", s.Time))
}

func restoreSummary(r *restoring, s portableSummary) error {
	summary := semantic.Summary{
		ID: s.ID, Pass: importedPass, Title: s.Title, Text: s.Text, Inferred: s.Inferred, Session: s.Session, Project: s.Project, Tags: s.Tags,
		Since: s.Since, Time: s.Time, Space: s.Space, Centroid: vec.FromBytes(s.Centroid), Cohesion: s.Cohesion, Formed: s.Formed,
	}
	taken, err := semantic.HasSummary(r.w.Tx, r.w.User.ID, s.ID)
	if err != nil || taken {
		return err
	}
	if summary.Sources, err = r.keys(s.Sources...); err != nil {
		return err
	}
	for _, q := range s.Quotes {
		source, err := r.find(q.Message)
		if err != nil {
			return err
		}
		if !quotes(q.Text, source.Text) {
			return memory.ErrNotFound
		}
		summary.Quotes = append(summary.Quotes, semantic.Quote{Source: source.Key, Text: q.Text})
	}
	return semantic.SaveSummary(r.w, summary, nil)
}

// quotes reports whether text holds the words of a quotation, which may have been put on one line.
func quotes(quotation, text string) bool {
	return strings.Contains(strings.Join(strings.Fields(text), " "), strings.Join(strings.Fields(quotation), " "))
}

// A feedback is one time that a message was recalled, judged, restored or pinned.
type feedback struct {
	Message  string `json:"message"`
	Occasion string `json:"occasion"`
	memory.Reinforcement
}

func exportFeedback(x *exporting) ([]feedback, error) {
	noted, err := consolidation.AllReinforcements(x.tx, x.user.ID)
	return each.Map(noted, func(n consolidation.Noted) feedback { return feedback{x.ids[n.Key], n.Occasion, n.Reinforcement} }), err
}

func checkFeedback(_ *Store, f *feedback) error {
	return cmp.Or(valid.Name("kind", string(f.Kind), true), valid.Name("occasion", f.Occasion, false), requireTime("time", f.Time),
		valid.Choice("kind", f.Kind, memory.Recalled, memory.Used, memory.Wrong, memory.Unarchived, memory.PinnedByHand))
}

func restoreFeedback(r *restoring, f feedback) error {
	keys, err := r.keys(f.Message)
	if err == nil {
		_, err = consolidation.Reinforce(r.w, keys[0], f.Reinforcement, f.Occasion)
	}
	return err
}

// A candidate is two messages that helped with one query.
type candidate struct {
	Messages [2]string `json:"messages"`
	Occasion string    `json:"occasion"`
}

func exportCandidates(x *exporting) (all []candidate, err error) {
	err = consolidation.EachCandidate(x.tx, x.user.ID, func(p consolidation.Pair, occasion string) {
		all = append(all, candidate{[2]string{x.ids[p[0]], x.ids[p[1]]}, occasion})
	})
	return all, err
}

func checkCandidate(_ *Store, c *candidate) error { return valid.Name("occasion", c.Occasion, false) }

func restoreCandidate(r *restoring, c candidate) error {
	keys, err := r.keys(c.Messages[:]...)
	if err != nil || keys[0] == keys[1] {
		return err
	}
	return consolidation.ProposeEdge(r.w, keys[0], keys[1], c.Occasion)
}

// A lastSleep keeps what a user has slept on from counting as new.
type lastSleep struct {
	Now time.Time `json:"now"`
	Ran time.Time `json:"ran"`
	// Through is the last message that it saw.
	Through string `json:"through"`
}

func exportLastSleep(x *exporting) ([]lastSleep, error) {
	sleeper, err := consolidation.LoadSleeper(x.tx, x.user.ID)
	if err != nil {
		return nil, err
	}
	seen, err := episodic.Before(x.tx, x.user, sleeper.Through+1, 1)
	if err != nil || len(seen) == 0 || x.into.ID != 0 {
		return nil, err
	}
	return []lastSleep{{sleeper.Now, sleeper.Ran, x.ids[seen[0].Key]}}, nil
}

func checkLastSleep(_ *Store, s *lastSleep) error {
	return cmp.Or(requireTime("now", s.Now), requireTime("ran", s.Ran))
}

func restoreLastSleep(r *restoring, s lastSleep) error {
	sleeper, err := consolidation.LoadSleeper(r.w.Tx, r.w.User.ID)
	if err != nil || !sleeper.Ran.IsZero() {
		return err
	}
	through, err := episodic.Identify(r.w.Tx, r.w.User, s.Through)
	if err != nil {
		return sqldb.IgnoreMissing(err) // all is then new to the next sleep, which loses nothing
	}
	return consolidation.Sleeper{Through: through, Now: s.Now, Ran: s.Ran}.Save(r.w)
}
